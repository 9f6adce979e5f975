"""likelihood:NAME, a language model's own mean token probability of each step."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference.llm.echo import ServedLikelihood
from rewardvet.inference.llm.local import LocalModel
from rewardvet.inference.llm.records import Prompt
from rewardvet.inference.llm.seq2seq import Pair
from rewardvet.inference.llm.settings import (
    SERVED_ONLY,
    BackendSettings,
    fingerprint,
    read_settings,
    refuse,
)
from rewardvet.inference.tokens import MARK, Part, Plain
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, step_score, unscored
from rewardvet.rewards.layers import Layer
from rewardvet.rewards.names import ModelName


class LikelihoodSettings(BackendSettings):
    """The geometric mean is one over the step's perplexity."""

    system: str | None = None
    mean: Literal["arithmetic", "geometric"] = "arithmetic"


@dataclass(frozen=True, slots=True)
class _Layout:
    """A chain's ids, and each step's first and last token in the sequence that is scored."""

    pair: Pair
    spans: tuple[tuple[int, int], ...]


class Likelihood(Layer):
    """The problem is the user's turn, and the steps, joined as they were written, the reply."""

    def __init__(self, name: str, url: str | None, options: ModelOptions) -> None:
        place = f"likelihood:{name}"
        if options.format:
            raise InputError(f"--format does not apply to {place}. Leave it out.")
        self.settings = settings = read_settings(LikelihoodSettings, options.settings, place)
        refuse(settings, ["batch_size"], place, "when nothing is generated")
        self.model: LocalModel | ServedLikelihood
        if url is None:
            refuse(settings, SERVED_ONLY, place, "without a server")
            self.model = LocalModel(name, options, settings)
        else:
            refuse(settings, ["adapter"], place, "on a server")
            self.model = ServedLikelihood(name, url, options, settings)
        self._aggregate = options.aggregate or "min"
        self._info = RewardInfo(
            name=str(ModelName("likelihood", name, url)),
            kind="likelihood",
            aggregate=self._aggregate,
            threshold=options.threshold,
            score_range=(0.0, 1.0),
        )

    @cached_property
    def info(self) -> RewardInfo:
        deciding = fingerprint(self.model.fingerprint, self.settings, "likelihood", self._aggregate)
        return replace(self._info, fingerprint=deciding)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        layouts = [self._layout(chain) for chain in chains]
        fitting = [layout for layout in dict.fromkeys(layouts) if isinstance(layout, _Layout)]
        rows = self.model.log_probabilities(
            [layout.pair for layout in fitting], [layout.spans[0][0] for layout in fitting]
        )
        found = dict(zip(fitting, rows, strict=True))
        return [
            unscored(layout)
            if isinstance(layout, str)
            else self._score(chain, layout, found[layout])
            for chain, layout in zip(chains, layouts, strict=True)
        ]

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        pairs = [layout.pair for layout in map(self._layout, chains) if isinstance(layout, _Layout)]
        return self.model.cost_of(pairs)

    def show_prompt(self, chain: Chain) -> str:
        """What the model reads, with the tokens of each step between ⟦ and ⟧."""
        layout = self._layout(chain)
        if isinstance(layout, str):
            return layout
        decode = self.model.encoder.checkpoint.encoder.decode
        source, target = layout.pair
        ids, shown, done = target or source, decode(source) if target else "", 0
        for first, last in layout.spans:
            begin, end = max(len(decode(ids[:first])), done), len(text := decode(ids[: last + 1]))
            shown, done = f"{shown}{text[done:begin]}⟦{text[begin:end]}⟧", end
        return shown

    def _score(self, chain: Chain, layout: _Layout, row: list[float] | Exception) -> Score:
        if isinstance(row, Exception):
            return unscored(str(row))
        start, values = layout.spans[0][0], []
        for first, last in layout.spans:
            logs = row[first - start : last + 1 - start]
            if self.settings.mean == "geometric":
                values.append(math.exp(math.fsum(logs) / len(logs)))
            else:
                values.append(math.fsum(map(math.exp, logs)) / len(logs))
        return step_score(chain, values, self._aggregate)

    def _layout(self, chain: Chain) -> _Layout | str:
        """The chain's layout, or the reason that it has no score."""
        if not chain.steps:
            return "no steps: the response is empty"
        if "" in chain.steps:
            return f"empty step: step {chain.steps.index('') + 1} has no tokens"
        encoder = self.model.encoder
        system = self.settings.system
        messages = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": chain.problem})
        parts: list[Part] = [] if encoder.seq2seq else encoder.opening(messages)
        for index, step in enumerate(chain.steps):
            gap = Plain(chain.separator if index else "")
            parts += [gap, MARK, Plain(step[0]), MARK, Plain(step[1:]), MARK]
        located = encoder.checkpoint.encoder.locate(parts)
        lead = encoder.decoder_ids() if encoder.seq2seq else encoder.frame[0]
        ids = (*lead, *located.ids)
        marks = [len(lead) + mark for mark in located.marks]
        # A step starts at the token that holds its first character: a new one, or one that also
        # holds the space before it. The very first token of all follows nothing, and has no score.
        spans = tuple(
            (max(min(before + 1, opening), 1), last)
            for before, opening, last in zip(marks[::3], marks[1::3], marks[2::3], strict=True)
        )
        if any(first > last for first, last in spans):
            return "empty step: the tokenizer keeps nothing of it"
        pair = (encoder.ids(Prompt(messages)), ids) if encoder.seq2seq else (ids, ())
        return encoder.too_long(max(map(len, pair))) or _Layout(pair, spans)


def load(name: str, url: str | None, options: ModelOptions) -> Likelihood:
    return Likelihood(name, url, options)
