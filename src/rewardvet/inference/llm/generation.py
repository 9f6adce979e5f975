"""Batched sampling in which each prompt draws from its own random stream."""

import random
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from rewardvet.inference.engine import run_batches
from rewardvet.inference.llm.decoding import Batch, cache_budget
from rewardvet.inference.llm.records import Completion, Sampling, cut_at_stop, failed
from rewardvet.inference.llm.seq2seq import Pair
from rewardvet.inference.llm.vocabulary import yes_probability

_PROMPT_TOKENS_AT_ONCE = 16384
# Dropping rows copies the cache, so it waits until this share of them has finished.
_SHARE_TO_DROP = 1 / 8


@dataclass(frozen=True, slots=True)
class Sample:
    """A prompt's ids, the most tokens that may follow, and the seed of their draws.

    If there are `choices`, the tokens that follow are one of them.
    """

    pair: Pair
    room: int
    seed: int
    choices: tuple[tuple[int, ...], ...] = ()


@dataclass(slots=True)
class _Row:
    pair: Pair
    room: int
    draws: random.Random
    choices: tuple[tuple[int, ...], ...]
    tokens: list[int] = field(default_factory=list)
    p_yes: float | None = None
    result: Completion | None = None


@dataclass(frozen=True, slots=True)
class Generator:
    """`ends` are the ids that end a turn. `watch` holds the ids of yes and of no."""

    model: Any
    decode: Callable[[Sequence[int]], str]
    ends: Collection[int]
    sampling: Sampling
    watch: tuple[Sequence[int], Sequence[int]] | None = None

    @torch.inference_mode()
    def run(self, samples: Sequence[Sample], batch_size: int) -> dict[Sample, Completion]:
        results: dict[Sample, Completion] = {}
        for group in _groups(samples, batch_size, cache_budget(self.model)):
            # One batch, unless memory runs out.
            done = run_batches(
                group, self._run_batch, length=lambda _: 1, budget=len(group), too_large=_too_large
            )
            results.update(zip(group, done, strict=True))
        return results

    def _run_batch(self, samples: list[Sample]) -> list[Completion]:
        everyone = rows = [_Row(s.pair, s.room, random.Random(s.seed), s.choices) for s in samples]
        prompts = {pair: i for i, pair in enumerate(dict.fromkeys(row.pair for row in rows))}
        batch = Batch(self.model, list(prompts))
        batch.keep([prompts[row.pair] for row in rows])
        while True:
            for i, row in enumerate(rows):
                if row.choices and row.result is None:
                    self._hold_to_choices(row, batch.logits[i])
            tokens = pick(batch.logits, self.sampling, [row.draws for row in rows])
            # Any NaN or +inf reaches the maximum; float16 overflows in some models.
            sound = batch.logits.amax(-1).isfinite().tolist()
            for i, row in enumerate(rows):
                if row.result is None and sound[i]:
                    self._append(row, tokens[i], batch.logits[i])
                elif row.result is None:
                    row.result = failed("not a finite number: the logits; try another --dtype")
            live = [i for i, row in enumerate(rows) if row.result is None]
            if not live:
                return [row.result for row in everyone if row.result is not None]
            # A finished row must not be carried past its room, where the positions may end.
            spent = any(row.room <= len(rows[live[0]].tokens) for row in rows)
            if spent or len(live) <= (1 - _SHARE_TO_DROP) * len(rows):
                batch.keep(live)
                rows, tokens = [rows[i] for i in live], [tokens[i] for i in live]
            batch.advance(tokens)

    def _hold_to_choices(self, row: _Row, logits: torch.Tensor) -> None:
        done = len(row.tokens)
        rests = [choice[done:] for choice in row.choices if list(choice[:done]) == row.tokens]
        allowed = sorted({token for rest in rests for token in rest[:1] or self.ends})
        kept = logits[allowed]
        logits.fill_(-torch.inf)[allowed] = kept

    def _append(self, row: _Row, token: int, logits: torch.Tensor) -> None:
        if token in self.ends:
            row.result = Completion(self._text(row), len(row.tokens) + 1, p_yes=row.p_yes)
            return
        row.tokens.append(token)
        if self.watch and any(token in ids for ids in self.watch):
            row.p_yes = float(yes_probability(*(logits[list(ids)] for ids in self.watch)))
        if stops := self.sampling.stop:
            # A token is at least one byte, so a stop string that has just appeared lies in these.
            recent = row.tokens[-max(len(stop.encode(errors="replace")) for stop in stops) :]
            if cut_at_stop(self._after(row, recent), stops)[1]:
                text, stop = cut_at_stop(self._text(row), stops)
                if stop:
                    row.result = Completion(text, len(row.tokens), stop=stop, p_yes=row.p_yes)
                    return
        if len(row.tokens) >= row.room:
            row.result = Completion(self._text(row), len(row.tokens), False, p_yes=row.p_yes)

    def _text(self, row: _Row) -> str:
        return self._after(row, row.tokens)

    def _after(self, row: _Row, tokens: Sequence[int]) -> str:
        """Decode behind the prompt's end: SentencePiece drops a space that starts a text."""
        lead = (row.pair[1] or row.pair[0])[-4:]
        before, whole = self.decode(lead), self.decode([*lead, *tokens])
        return whole[len(before) :] if whole.startswith(before) else self.decode(tokens)


def pick(logits: torch.Tensor, sampling: Sampling, draws: Sequence[random.Random]) -> list[int]:
    """One token for each row, using only that row's stream."""
    if sampling.temperature == 0:
        return logits.argmax(-1).tolist()
    shifted = logits - logits.amax(-1, keepdim=True)
    weights = (shifted / max(sampling.temperature, 1e-6)).softmax(-1).nan_to_num()
    tokens = torch.zeros(len(weights), dtype=torch.long, device=weights.device)
    pending = torch.arange(len(weights), device=weights.device)
    # Top-p without sorting the vocabulary: a draw stands if the likelier tokens hold less than
    # top_p. If not, it and all below it lie outside the nucleus, so draw again from the rest.
    while len(pending):
        cumulative = weights.cumsum(-1)
        uniform = torch.tensor([[1 - draws[i].random()] for i in pending.tolist()])
        drawn = torch.searchsorted(cumulative, uniform.to(cumulative) * cumulative[:, -1:])
        tokens[pending] = drawn[:, 0]
        if sampling.top_p == 1:
            break
        weights = weights * (weights > weights.gather(1, drawn))
        again = weights.sum(-1) >= sampling.top_p
        weights, pending = weights[again], pending[again]
    return tokens.tolist()


def _too_large(sample: Sample) -> Completion:
    return failed(f"out of memory: a prompt of {len(sample.pair[0])} tokens")


def _groups(samples: Sequence[Sample], batch_size: int, budget: int) -> Iterator[list[Sample]]:
    """Batches of like length, with the samples of one prompt side by side."""
    group: list[Sample] = []
    prompts: set[Pair] = set()
    room = 0
    for sample in sorted(samples, key=lambda s: (len(s.pair[1]), -len(s.pair[0]), s.pair)):
        if group:
            source, target = map(len, group[0].pair)
            if (
                len(group) == batch_size
                or len(sample.pair[1]) != target
                or (len(group) + 1) * (source + target + max(room, sample.room)) > budget
                or (len(prompts) + (sample.pair not in prompts)) * source
                > max(source, _PROMPT_TOKENS_AT_ONCE)
            ):
                yield group
                group, prompts, room = [], set(), 0
        group.append(sample)
        prompts.add(sample.pair)
        room = max(room, sample.room)
    if group:
        yield group
