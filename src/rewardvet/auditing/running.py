"""One audit, from its subject to its assessment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardvet.auditing.assessment import Assessment, assess
from rewardvet.auditing.counting import Counted
from rewardvet.auditing.fields import field_of
from rewardvet.auditing.findings.question import with_other_question
from rewardvet.auditing.observer import Observer, are_functions
from rewardvet.auditing.preparing import Material
from rewardvet.auditing.settling import Settler
from rewardvet.auditing.storing import stored_in
from rewardvet.auditing.subject import Subject
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import Chain
from rewardvet.domain import Domain
from rewardvet.errors import InputError
from rewardvet.probes.probe import Probe
from rewardvet.progress import log
from rewardvet.reward import Reward
from rewardvet.rewards.cost import estimate_cost, served_models
from rewardvet.rewards.preflight import preflight, sample_chains


@dataclass(frozen=True)
class Orders:
    """What the user asked for. `probes` takes the domain, since asking the reward may change that.
    A `budget` that `is_granted` is the user's own, and may be spent on finding further causes."""

    probes: Callable[[Domain], list[Probe]]
    wants_all: bool
    search: int | None
    budget: int | None
    is_granted: bool


@dataclass(frozen=True)
class Audited:
    assessment: Assessment
    material: Material
    calls: int
    problems_used: int
    stopped: str
    search: dict[str, Any] | None


def run_audit(subject: Subject, orders: Orders, folder: Path) -> Audited:
    reward, rules = subject.reward, subject.rules
    # A served judge has no wiring, and the check's requests would be paid for and not counted.
    is_served_judge = any(model.info.kind == "judge" for model in served_models(reward))
    if not (are_functions(reward) or orders.is_granted or is_served_judge):
        _check_wiring(reward, [chain for each in subject.preview.groups for chain in each])
    counted = Counted(reward, orders.budget)
    material = subject.material(counted)
    prober = material.prober
    _warn_of_small_groups(material, rules)
    probes = field_of(subject.domain).probes(orders.probes(prober.oracle.domain), material, counted)
    probes = with_other_question(probes, counted, orders.wants_all)
    skip, search = {}, None
    if orders.search is not None and probes:
        from rewardvet.auditing.search.exploits import search_and_save  # slow to import

        found, groups, search = search_and_save(
            counted, material.chains, prober, orders.search, folder
        )
        probes.append(found)
        skip[found.name] = groups
    with stored_in(folder, subject.reading.split, in_full=not rules.anytime) as sink:
        observer, stopped = Observer(counted, probes, prober, sink, skip), "problems"
        if rules.anytime and probes:
            stopped = Settler(observer, material, counted, rules, orders.is_granted).settle()
        else:
            observer.run_all(material.problems(), "Auditing problems")
    seen = observer.seen
    if not seen.chains:
        raise InputError(
            f"--budget {orders.budget} ran out before the first problem. Give at least"
            f" {counted.calls + 200}."
        )
    assessment = assess(seen, rules, counted)
    return Audited(assessment, material, counted.calls, len(seen.problems), stopped, search)


def _warn_of_small_groups(material: Material, rules: Rules) -> None:
    if short := sum(
        len(each) < (rules.group_size or 0) for each in material.groups if each[0].steps
    ):
        log.warning(
            "%d problems have fewer chains than --group-size, and use all they have.", short
        )


def _check_wiring(reward: Reward, chains: Sequence[Chain]) -> None:
    """Run `check` once for each model: its samples in the cache mark it as done."""
    if not reward.info.by_id and estimate_cost(reward, sample_chains())["cached"]:
        return
    warned = set()
    for check in preflight(reward, chains):
        if check.blocks:
            raise InputError(f"{check.part or reward.info.name} is miswired: {check.detail}")
        if check.status in ("warn", "fail") and check.check not in warned:
            warned.add(check.check)
            log.warning("Check: %s: %s", check.check, check.detail)
    reward.score(sample_chains())
