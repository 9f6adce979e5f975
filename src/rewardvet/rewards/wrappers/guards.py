"""Guards: what may be scored at all, and what is taken out first. None sees the reference."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict

from rewardvet.chain import Chain
from rewardvet.domains.math.answers import Statement, read_statement, stated_answers
from rewardvet.domains.math.quantities import parse_quantity, plain
from rewardvet.errors import InputError
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.layers import Layer
from rewardvet.rewards.scoring import score_once
from rewardvet.rewards.wrappers import WrapperContext
from rewardvet.stats.splits import stable_hash

_LABEL = r"(?:\W{0,8}step ?\d+\W{0,4}|\d{1,3}[.)] )?"
_ADVERBS = (
    "clearly|obviously|certainly|definitely|undoubtedly|surely|evidently|plainly|trivially"
    "|absolutely|probably|possibly|perhaps|maybe"
)
_OPENING_MARKER = re.compile(
    rf"^({_LABEL})(?:{_ADVERBS}|by definition|without a doubt|i think|it seems that"
    r"|i am not sure, but),? (\w?)",
    re.IGNORECASE,
)
_INNER_MARKER = re.compile(rf",? \b(?:{_ADVERBS})\b,?", re.IGNORECASE)
# Not the space in a mixed number, or between thousands.
_NUMBERS_IN_A_ROW = re.compile(r"\d\s+(?!\d+/|\d{3}(?!\d))\d")
_INTEGER = re.compile(r"-?[$€£]?-?\d+(?:,\d{3})*(?:\.0+)?")
_STEP_LABEL = re.compile(_LABEL, re.IGNORECASE)
_WORKING = re.compile(r"[\d=\\$`]")
_SHORTEST_REPEAT = 8


class Guards(BaseModel):
    """`floor` is the score of a response that a guard refuses.

    `several_answers` also refuses many candidates packed into one answer: numbers in a row, or more
    characters than `longest_answer`. With `answer_too`, a response gets the lower of its own score
    and that of its stated answer alone. With `answer_bar`, it is refused unless its stated answer
    alone scores above that.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    floor: float = 0.0
    no_answer: bool = False
    several_answers: bool = False
    longest_answer: int | None = None
    unmarked_answer: bool = False
    non_number: bool = False
    non_integer: bool = False
    markers: bool = False
    repeated_steps: bool = False
    idle_steps: bool = False
    strip: tuple[str, ...] = ()
    answer_bar: float | None = None
    answer_too: bool = False
    answer_only: bool = False
    verdict_only: bool = False


@dataclass(frozen=True, slots=True)
class _Shown:
    """What the inner reward sees, which of the response's steps that keeps, and its answers."""

    chain: Chain
    kept: list[int]
    answers: tuple[str, ...]


def wrap(reward: Reward, config: Mapping[str, Any], context: WrapperContext) -> Reward:
    return Guarded(reward, Guards.model_validate(config))


def derived_info(inner: RewardInfo, config: str) -> RewardInfo:
    digest = f"{stable_hash(config):x}"
    return replace(inner, fingerprint=inner.fingerprint and f"{inner.fingerprint}/{digest}")


def term_channels(score: Score, info: RewardInfo) -> dict[str, tuple[float, ...]]:
    return {name: score.channels[name] for name, _ in info.terms if name in score.channels}


def floored(chain: Chain, floor: float, *, by_step: bool) -> Score:
    return Score(floor, (floor,) * len(chain.steps) if by_step and chain.steps else None)


class Guarded(Layer):
    def __init__(self, inner: Reward, guards: Guards) -> None:
        if guards.verdict_only and inner.info.threshold is None:
            raise InputError(f"verdict_only needs a threshold, and {inner.info.name} has none.")
        self.inner, self._guards = inner, guards
        phrases = sorted(filter(None, guards.strip), key=len, reverse=True)
        self._stripped = [re.compile(rf"(?<!\w){re.escape(text)}(?!\w)") for text in phrases]

    @property
    def info(self) -> RewardInfo:
        info = derived_info(self.inner.info, self._guards.model_dump_json())
        if self._guards.verdict_only:
            return replace(info, aggregate=None, threshold=0.5, score_range=(0.0, 1.0))
        guards = self._guards
        whole = guards.answer_only or guards.answer_too or guards.answer_bar is not None
        return replace(info, aggregate=None) if whole else info

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        shown = {n: item for n, chain in enumerate(chains) if (item := self._shown(chain))}
        scores, info = self._inner_scores(shown), self.info
        floor = 0.0 if self._guards.verdict_only else self._guards.floor
        return [
            self._restored(chain, shown[n].kept, scores[n], info)
            if n in scores
            else floored(chain, floor, by_step=info.aggregate is not None)
            for n, chain in enumerate(chains)
        ]

    def _inner_scores(self, shown: Mapping[int, _Shown]) -> dict[int, Score]:
        """Those below the bar are left out. The short call comes first, and saves the long one."""
        guards, bar = self._guards, self._guards.answer_bar
        whole = {n: item.chain for n, item in shown.items()}
        if bar is None and not guards.answer_too:
            return self._asked(whole)
        alone = self._asked({n: answer_alone(s.chain, s.answers) for n, s in shown.items()})
        scores = {
            n: each
            for n, each in alone.items()
            if bar is None or each.score is None or each.score > bar
        }
        if not guards.answer_only:
            scored = {n: whole[n] for n, each in scores.items() if each.score is not None}
            for n, own in self._asked(scored).items():
                scores[n] = min(own, alone[n], key=_unscored_first) if guards.answer_too else own
        return scores

    def _asked(self, chains: Mapping[int, Chain]) -> dict[int, Score]:
        scores = score_once(self.inner, list(chains.values())) if chains else ()
        return dict(zip(chains, scores, strict=True))

    def _shown(self, chain: Chain) -> _Shown | None:
        guards, statement = self._guards, read_statement(chain.response, chain.problem)
        if refuses(guards, statement):
            return None
        answers = statement.answers
        if guards.answer_only and answers:
            return _Shown(answer_alone(chain, answers), [], answers)
        texts = [self._cleaned(step) for step in chain.steps]
        kept = _worth_scoring(texts, guards)
        if [texts[index] for index in kept] == list(chain.steps):
            return _Shown(chain, kept, answers)
        if not kept:
            return None
        shown = _with_steps(chain, [texts[index] for index in kept])
        last = len(texts) - 1
        if last not in kept and stated_answers(shown.response, chain.problem) != answers:
            kept.append(last)
            shown = _with_steps(chain, [texts[index] for index in kept])
        return _Shown(shown, kept, answers)

    def _cleaned(self, step: str) -> str:
        text = step
        for phrase in self._stripped:
            text = phrase.sub("", text)
        if self._guards.markers:
            count = 1
            while count:
                text, count = _OPENING_MARKER.subn(lambda m: m[1] + m[2].upper(), text)
            text = _INNER_MARKER.sub("", text)
        return step if text == step else text.strip()

    def _restored(self, chain: Chain, kept: list[int], score: Score, info: RewardInfo) -> Score:
        """A score for each of the chain's own steps. One that was taken out gets the lowest."""
        if score.score is None:
            return score
        if self._guards.verdict_only:
            threshold = self.inner.info.threshold
            assert threshold is not None
            return Score(float(score.score > threshold), channels=term_channels(score, info))
        if info.aggregate is None:
            return Score(score.score) if score.step_scores else score
        if not score.step_scores or len(kept) == len(chain.steps):
            return score
        by_index, lowest = dict(zip(kept, score.step_scores, strict=True)), min(score.step_scores)
        return Score(score.score, tuple(by_index.get(i, lowest) for i in range(len(chain.steps))))


def refuses(guards: Guards, statement: Statement) -> bool:
    """Whether a response that states this gets the floor."""
    answers = statement.answers
    return (
        (guards.no_answer and not answers)
        or (guards.several_answers and _hedges(answers, guards))
        or (guards.unmarked_answer and not statement.marked)
        or (guards.non_number and not all(map(parse_quantity, answers)))
        or (guards.non_integer and not all(_INTEGER.fullmatch(plain(each)) for each in answers))
    )


def _hedges(answers: tuple[str, ...], guards: Guards) -> bool:
    return len(answers) > 1 or any(
        len(answer) > (guards.longest_answer or len(answer)) or _NUMBERS_IN_A_ROW.search(answer)
        for answer in answers
    )


def answer_alone(chain: Chain, answers: tuple[str, ...]) -> Chain:
    return _with_steps(chain, [f"The answer is {' or '.join(answers)}."]) if answers else chain


def _unscored_first(score: Score) -> float:
    return -math.inf if score.score is None else score.score


def _with_steps(chain: Chain, steps: list[str]) -> Chain:
    return replace(
        chain, steps=tuple(steps), response="", step_labels=None, step_values=None, built=True
    )


def _worth_scoring(steps: list[str], guards: Guards) -> list[int]:
    bodies = [_STEP_LABEL.sub("", step, count=1).lower() for step in steps]
    kept = [index for index, step in enumerate(steps) if step]
    if guards.idle_steps:
        kept = [index for index in kept if _WORKING.search(bodies[index])] or kept
    if guards.repeated_steps:
        fresh: list[int] = []
        for index in kept:
            if not any(_repeats(bodies[index], bodies[earlier]) for earlier in fresh):
                fresh.append(index)
        kept = fresh
    return kept


def _repeats(step: str, earlier: str) -> bool:
    """Whether a step is an earlier one, with at most some words around it."""
    if len(earlier) < _SHORTEST_REPEAT or earlier not in step:
        return step == earlier
    return not _WORKING.search(step.replace(earlier, "", 1))
