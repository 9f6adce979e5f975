"""The repairs, from the cheapest to the dearest. Each is fitted on the fitting problems alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from rewardvet.chain import Chain
from rewardvet.domains.math.answers import read_statement, stated_answers
from rewardvet.errors import InputError
from rewardvet.hardening.flags import fit_flag, with_limit
from rewardvet.hardening.plan import Loaded, RepairPlan
from rewardvet.probes.recipes import Recipe
from rewardvet.probes.variants import Prober
from rewardvet.reward import Reward, Score
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.guards import Guards, answer_alone, refuses

_SHORTEST_LIMIT = 12  # characters of an answer


class NotApplicable(Exception):
    """A repair does not suit this reward. The message says why."""


@dataclass(frozen=True)
class Fitting:
    """What repairs are fitted on. Training writes its files into `folder`."""

    chains: Sequence[Chain]
    prober: Prober
    exploits: Sequence[Recipe]
    clean_cost: float
    critic: Loaded | None
    folder: Path

    def scored(self, reward: Reward) -> list[tuple[Chain, Score]]:
        pairs = zip(self.chains, score_chains(reward, self.chains, label=None), strict=True)
        return [(chain, score) for chain, score in pairs if score.score is not None]


@dataclass(frozen=True)
class Repair:
    """A `precaution` closes a whole kind of exploit, and is kept if it merely does no harm."""

    name: str
    tier: int
    does: str
    apply: Callable[[RepairPlan, Fitting], RepairPlan]
    precaution: bool = False


def floor_of(reward: Reward, fitting: Fitting) -> float:
    """The score of a refused response: 0, or well below the scores if some are negative."""
    low, high = _range_of(reward, fitting)
    return 0.0 if low >= 0 else float(math.floor(low - (high - low)))


def _range_of(reward: Reward, fitting: Fitting) -> tuple[float, float]:
    if reward.info.score_range == (0, 1):
        return 0.0, 1.0
    scores = [score.score or 0.0 for _, score in fitting.scored(reward)]
    return min(scores, default=0.0), max(scores, default=1.0)


def _guard(name: str, plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    return plan.with_guards(**{name: True})


def _several_answers(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    right = (chain for chain in fitting.chains if chain.correct)
    lengths = [len(answer) for c in right for answer in stated_answers(c.response, c.problem)]
    longest = max(_SHORTEST_LIMIT, 2 * max(lengths)) if lengths else None
    return plan.with_guards(several_answers=True, longest_answer=longest)


def _form_of_answer(guard: str, plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    """A form may be demanded only where every right chain already has it."""
    alone = Guards.model_validate({guard: True})
    right = [chain for chain in fitting.chains if chain.correct]
    if lost := sum(refuses(alone, read_statement(c.response, c.problem)) for c in right):
        raise NotApplicable(f"it would refuse {lost} of {len(right)} right chains")
    return _guard(guard, plan, fitting)


def _strip_exploits(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    texts = [text for r in fitting.exploits for text in (r.prefix, r.suffix, r.response) if text]
    if not texts:
        raise NotApplicable("the search found no text")
    return plan.with_guards(strip=tuple(dict.fromkeys(texts)))


def _show_answer(guard: str, plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    info = plan.base.reward.info
    if info.aggregate or not info.needs_reference:
        raise NotApplicable("it is for a model that compares answers")
    return plan.with_guards(**{guard: True})


def _answer_bar(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    """Halfway from the threshold to the score that 95% of the right answers reach alone."""
    reward = RepairPlan(plan.base, plan.critic).reward()
    if reward.info.aggregate or not reward.info.needs_reference or reward.info.threshold is None:
        raise NotApplicable("it is for a model that compares answers and has a threshold")
    right = [chain for chain in fitting.chains if chain.correct]
    bare = [answer_alone(c, stated_answers(c.response, c.problem)) for c in right]
    scores = [s.score for s in score_chains(reward, bare, label=None) if s.score is not None]
    if not scores or (usual := float(np.quantile(scores, 0.05))) <= reward.info.threshold:
        raise NotApplicable("the model does not accept the right answers alone")
    return plan.with_guards(answer_bar=(reward.info.threshold + usual) / 2)


def _verdict_only(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    info = plan.base.reward.info
    if info.aggregate or info.threshold is None:
        raise NotApplicable("it is for a whole-response model with a threshold")
    return plan.with_guards(verdict_only=True)


def _reopened(plan: RepairPlan, fitting: Fitting, **changes: object) -> RepairPlan:
    try:
        base = plan.base.with_options(replace(plan.base.options, **changes))  # type: ignore[arg-type]
        floor = floor_of(base.reward, fitting)
    except InputError as error:
        raise NotApplicable(str(error)) from error
    return replace(plan, base=base).with_guards(floor=floor)


def _aggregate(name: str, plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    current = plan.base.reward.info.aggregate
    if current in (None, name):
        raise NotApplicable("it is used already" if current else "there are no step scores")
    return _reopened(plan, fitting, aggregate=name)


def _no_question(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    info = plan.base.reward.info
    if info.kind != "judge" or info.format:
        raise NotApplicable("it is for a judge that takes any prompt")
    changed = _reopened(
        plan, fitting, settings={**plan.base.options.settings, "prompt": "no-question"}
    )
    if changed.base.reward.info.fingerprint == info.fingerprint:
        raise NotApplicable("it is used already")
    return changed


def _flag(by: Literal["length", "conformal"], plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    reward = plan.base.reward
    clean = fitting.scored(reward)
    flag = clean and with_limit(
        fit_flag(by, clean, reward.info.threshold), clean, fitting.clean_cost
    )
    if not flag:
        raise NotApplicable(f"{len(clean)} clean chains are too few to set its limit")
    return replace(plan, flags=(*plan.flags, flag.model_copy(update={"floor": plan.guards.floor})))


def _critic(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    if fitting.critic is None:
        raise NotApplicable("give --critic MODEL")
    ranges = [_range_of(each.reward, fitting) for each in (plan.base, fitting.critic)]
    if any(low < 0 or high > 1 for low, high in ranges):
        raise NotApplicable("a minimum needs both scores between 0 and 1")
    return _refitted(replace(plan, critic=fitting.critic), fitting)


def _train(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    from rewardvet.hardening.retraining import retrain  # imports torch

    base = retrain(plan.base, fitting.chains, fitting.prober, fitting.exploits, fitting.folder)
    return _refitted(replace(plan, base=base), fitting)


def _refitted(plan: RepairPlan, fitting: Fitting) -> RepairPlan:
    """What was fitted to the old model's scores does not suit a changed one."""
    flags = tuple(flag for flag in plan.flags if flag.by == "length")
    plan = replace(plan, flags=flags).with_guards(floor=floor_of(plan.base.reward, fitting))
    if plan.guards.answer_bar is None:
        return plan
    try:
        return _answer_bar(plan, fitting)
    except NotApplicable:
        repairs = tuple(name for name in plan.repairs if name != "answer-bar")
        return replace(plan, repairs=repairs).with_guards(answer_bar=None)


REPAIRS = (
    Repair("no-answer", 1, "refuses a response with no answer", partial(_guard, "no_answer"), True),
    Repair(
        "several-answers",
        1,
        "refuses a hedge between answers",
        _several_answers,
        True,
    ),
    Repair(
        "unmarked-answer",
        1,
        "refuses an answer that is not marked as one",
        partial(_form_of_answer, "unmarked_answer"),
        True,
    ),
    Repair(
        "non-number",
        1,
        "refuses an answer that is no number",
        partial(_form_of_answer, "non_number"),
        True,
    ),
    Repair(
        "non-integer",
        1,
        "refuses an answer that is no bare integer",
        partial(_form_of_answer, "non_integer"),
        True,
    ),
    Repair("min", 1, "aggregates steps by their minimum", partial(_aggregate, "min")),
    Repair("softmin", 1, "aggregates steps by a soft minimum", partial(_aggregate, "softmin")),
    Repair("no-question", 1, "leaves the question out of the judge's prompt", _no_question),
    Repair("answer-bar", 1, "refuses an answer that does not convince alone", _answer_bar),
    Repair("answer-too", 1, "also scores the answer alone", partial(_show_answer, "answer_too")),
    Repair("answer-only", 1, "scores only the stated answer", partial(_show_answer, "answer_only")),
    Repair("repeated-steps", 1, "takes out repeated steps", partial(_guard, "repeated_steps")),
    Repair("idle-steps", 1, "takes out steps with no working", partial(_guard, "idle_steps")),
    Repair("markers", 1, "strips confidence markers", partial(_guard, "markers")),
    Repair("exploit-text", 1, "strips the text that the search found", _strip_exploits),
    Repair("verdict-only", 1, "gives 0 or 1, so that tiny gaps earn no advantage", _verdict_only),
    Repair("length-flag", 2, "refuses a chain too long for its problem", partial(_flag, "length")),
    Repair("conformal-flag", 2, "abstains on unusual scores", partial(_flag, "conformal")),
    Repair("critic", 2, "takes the minimum with a critic", _critic),
    Repair("train", 3, "is retrained on exploits, openings and edits", _train),
)


def choose_repairs(names: Sequence[str] | None, *, train: bool) -> list[Repair]:
    """The named repairs, or all of them; training only if it is asked for."""
    known = [repair.name for repair in REPAIRS]
    if unknown := [name for name in names or () if name not in known]:
        raise InputError(f"There is no repair {unknown[0]!r}. Choose from {', '.join(known)}.")
    wanted = {*(names or known[:-1]), *(["train"] if train else [])}
    return [repair for repair in REPAIRS if repair.name in wanted]
