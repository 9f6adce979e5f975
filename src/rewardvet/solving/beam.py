"""Beam search over steps: fixed, IAS-of-M (adaptive branches) or IAS-of-K (adaptive width)."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from rewardvet.calibration.sampler import Request, Sampler
from rewardvet.chain import Chain
from rewardvet.corpus.splitting import split_steps
from rewardvet.errors import InputError
from rewardvet.inference.policy import Completion
from rewardvet.reward import Reward, Score
from rewardvet.rewards.calibrations import as_probability, scale_of
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.calibration import Calibrated
from rewardvet.solving.budget import beams_needed, branches_needed, samples_needed
from rewardvet.solving.pools import CHARACTERS_PER_TOKEN

BeamRule = Literal["fixed", "ias-m", "ias-k"]


@dataclass(frozen=True, slots=True)
class Beam:
    """Keep `width` prefixes. Give each `branches` continuations of `stride` steps, then prune."""

    width: int = 8
    branches: int = 8
    stride: int = 5
    max_steps: int = 100

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if value < 1:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give 1 or more.")


@dataclass(frozen=True, slots=True)
class _Path:
    """A response in the making. `name` tells apart the continuations of one prefix."""

    text: str = ""
    name: str = ""
    steps: int = 0
    tokens: int = 0
    state: Literal["open", "finished", "cut off", "failed"] = "open"


@dataclass(frozen=True, slots=True)
class _Judged:
    path: _Path
    chain: Chain
    raw: Score
    rank: tuple[float, float]
    bound: float


@dataclass(slots=True)
class Search:
    """One problem's search. `allowed` counts the continuations that a fixed beam would draw."""

    problem: Chain
    ended: list[_Judged] = field(default_factory=list)
    samples: int = 0
    allowed: int = 0
    tokens: int = 0

    def responses(self) -> tuple[list[Chain], list[Score]]:
        """What there is to pick from. Responses that were cut off count only if none finished."""
        ended = [each for each in self.ended if each.path.state == "finished"] or self.ended
        chains = [
            dataclasses.replace(each.chain, id=f"{self.problem.id}-{number}")
            for number, each in enumerate(ended)
        ]
        return chains, [each.raw for each in ended]


class BeamSearch:
    """Ranks by the calibrated median and budgets by the lower bound; else does both by the score.

    All problems advance together, so that the policy gets wide batches.
    """

    def __init__(
        self,
        sampler: Sampler,
        reward: Reward,
        calibrated: Calibrated | None,
        beam: Beam,
        rule: BeamRule,
        confidence: float,
    ) -> None:
        self.sampler, self.reward, self.calibrated = sampler, reward, calibrated
        self.beam, self.rule, self.confidence = beam, rule, confidence
        by_line = sampler.split != "auto" and len(split_steps("1\n2", sampler.split).steps) > 1
        self.step_end = "\n" if by_line else "\n\n"

    def run(self, problems: Sequence[Chain]) -> list[Search]:
        searches = [Search(problem) for problem in problems]
        frontier = self._open(searches)
        while frontier:
            grown = self._grow(frontier)
            frontier = [
                (search, path)
                for search, judged in zip(searches, self._judge(searches, grown), strict=True)
                for path in self._branch(search, judged)
            ]
        return searches

    def _open(self, searches: Sequence[Search]) -> list[tuple[Search, _Path]]:
        """The first steps. A model that reads the bare problem can budget even these."""
        most = self.beam.width * self.beam.branches
        counts = [most] * len(searches)
        if self.calibrated and self.rule != "fixed":
            forecasts = self.calibrated.forecast_bare([search.problem for search in searches])
            counts = [
                samples_needed(f.lower[0], self.confidence, maximum=most) if f else most
                for f in forecasts
            ]
        for search, count in zip(searches, counts, strict=True):
            search.samples, search.allowed = count, most
        return [(s, _Path(name=f"branch{n}")) for s in searches for n in range(s.samples)]

    def _grow(self, frontier: list[tuple[Search, _Path]]) -> list[tuple[Search, _Path]]:
        frontier = list(frontier)
        for _ in range(self.beam.stride):
            growing = [i for i, (_, path) in enumerate(frontier) if path.state == "open"]
            requests = [
                Request(frontier[i][0].problem, frontier[i][1].name, frontier[i][1].text)
                for i in growing
            ]
            completions = self.sampler.draw(requests, "Beam search", self.step_end)
            for i, completion in zip(growing, completions, strict=True):
                search, path = frontier[i]
                search.tokens += completion.tokens
                frontier[i] = search, self._extended(path, completion)
        return frontier

    def _extended(self, path: _Path, completion: Completion) -> _Path:
        if completion.error:
            return dataclasses.replace(path, state="failed")
        text = path.text + completion.text + (completion.stop or "")
        kept = len(text.encode(errors="replace")) - len(path.text.encode(errors="replace"))
        # Some servers write on past the step's end, and bill for text that the path does not keep.
        wrote_on = completion.stop and completion.tokens > kept
        tokens = kept // CHARACTERS_PER_TOKEN if wrote_on else completion.tokens
        longer = _Path(text, path.name, path.steps + 1, path.tokens + tokens)
        if completion.finished and completion.stop is None:
            return dataclasses.replace(longer, state="finished")
        spent = (
            longer.steps >= self.beam.max_steps or longer.tokens >= self.sampler.sampling.max_tokens
        )
        return (
            dataclasses.replace(longer, state="cut off")
            if spent or not completion.finished
            else longer
        )

    def _judge(
        self, searches: Sequence[Search], grown: Sequence[tuple[Search, _Path]]
    ) -> list[list[_Judged]]:
        """Each search's new paths, scored. Copies would crowd the beam, and are dropped."""
        distinct = {
            (search.problem.problem, path.text, path.state): path
            for search, path in grown
            if path.state != "failed"
        }
        problems = {search.problem.problem: search.problem for search in searches}
        chains = [
            self.sampler.chain(
                Request(problems[problem], path.name),
                Completion(path.text, path.tokens, finished=path.state != "cut off"),
            )
            for (problem, _, _), path in distinct.items()
        ]
        paths = list(distinct.values())
        raw = score_chains(self.reward, chains)
        ranks, bounds = self._values(paths, chains, raw)
        judged: dict[str, list[_Judged]] = {problem: [] for problem in problems}
        for path, chain, score, rank, bound in zip(paths, chains, raw, ranks, bounds, strict=True):
            order = (-np.inf, -np.inf) if score.score is None else (rank, score.score)
            judged[chain.problem].append(_Judged(path, chain, score, order, bound))
        return list(judged.values())

    def _values(
        self, paths: Sequence[_Path], chains: Sequence[Chain], raw: Sequence[Score]
    ) -> tuple[list[float], list[float]]:
        scores = np.array([score.score for score in raw], dtype=float)
        ranks = np.nan_to_num(as_probability(scores, scale_of(self.reward.info, scores)))
        bounds = ranks.copy()
        if self.calibrated and self.calibrated.reads_prefixes:
            correct = self.calibrated.calibration.correct
            for i, forecast in enumerate(self.calibrated.forecast(chains, raw)):
                ranks[i], bounds[i] = (
                    (forecast.median[-1], forecast.lower[-1]) if forecast else (0, 0)
                )
                if forecast and correct and paths[i].state == "finished":
                    ranks[i] = correct(scores[i])
        return ranks.tolist(), bounds.tolist()

    def _branch(self, search: Search, judged: Sequence[_Judged]) -> list[_Path]:
        """Finished responses keep their places in the beam, so it empties as good ones finish."""
        search.ended += [each for each in judged if each.path.state != "open"]
        finished = [each for each in search.ended if each.path.state == "finished"]
        rivals = finished + [each for each in judged if each.path.state == "open"]
        best = sorted(rivals, key=lambda each: each.rank, reverse=True)[: self.beam.width]
        kept = [each for each in best if each.path.state == "open"]
        if not kept:
            return []
        branches, bounds = self.beam.branches, [each.bound for each in kept]
        search.allowed += len(kept) * branches
        if self.rule == "ias-m":
            branches = branches_needed(bounds, self.confidence, maximum=branches)
        elif self.rule == "ias-k":
            kept = kept[: beams_needed(bounds, self.confidence, branches=branches)]
        search.samples += len(kept) * branches
        return [
            dataclasses.replace(each.path, name=f"branch{number}")
            for each in kept
            for number in range(branches)
        ]
