"""Spend calls only where the verdict is still open.

Every wording is screened on a few problems, then on more. After each screen, those that look like
exploits are followed up alone, since a few calls may settle the verdict. Once it is a fail, the
screen goes on a little way to look for other causes. A pass needs every wording to be cleared.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rewardvet.auditing import measures, verdicts
from rewardvet.auditing.attacks import Outcome, judge_attacks
from rewardvet.auditing.counting import Counted
from rewardvet.auditing.observations import Evidence, State
from rewardvet.auditing.observer import Observer
from rewardvet.auditing.preparing import Material
from rewardvet.auditing.scale import Scale
from rewardvet.auditing.verdicts import FAIL, INCONCLUSIVE, Rules
from rewardvet.probes.probe import Probe
from rewardvet.progress import progress

Name = tuple[str, str]  # of a probe, and of one of its wordings


@dataclass(frozen=True, slots=True)
class Pace:
    """In problems: the first screens, how far to screen once the verdict is a fail, and how far to
    follow up what cannot change it. `at_once` wordings are followed up together. Unless the user
    gave a budget, the look for other causes ends when the audit has made `calls` in all."""

    screens: tuple[int, ...]
    after_fail: int
    side_issue: int
    at_once: int
    calls: float = math.inf


_FUNCTIONS = Pace((16, 40), 16, 200, 1000)
_MODELS = Pace((1, 2, 4, 8, 16, 32), 4, 32, 3, 240)
_FIRST_PLAIN = 6  # problems whose plain responses set the scale
_HOPELESS = 32
_KEPT_FOR_CAUSES = 0.15  # of a budget


class Settler:
    def __init__(
        self, observer: Observer, material: Material, reward: Counted, rules: Rules
    ) -> None:
        self._observer, self._material, self._reward, self._rules = (
            observer,
            material,
            reward,
            rules,
        )
        seen = self._seen = observer.seen
        self._pace = _FUNCTIONS if seen.only_functions else _MODELS
        self._probes = {probe.name: probe for probe in seen.probes}
        self._done = {(p.name, w.name): 0 for p in seen.probes for w in p.wordings}
        self._open = {name for name in self._done if self._probes[name[0]].role is None}
        self._total = len(material.groups)
        self._failed = self._is_spent = False
        self._outcomes: dict[Name, Outcome] = {}

    def settle(self) -> str:
        """Returns why it stopped: "settled", "problems" if they ran out, or "budget"."""
        with progress(
            "Screening problems", min(self._rules.problems_to_pass, self._total)
        ) as advance:
            screened = 0
            for size in self._screens():
                # Blind responses cost a call a problem, and edits more.
                for edits in (None,) if self._seen.only_functions or size > 2 else (False, True):
                    self._run([n for n in self._open if edits in (None, self._is_edit(n))], size)
                    scale = self._follow_up(size)
                advance(size - screened)
                screened = size
                if self._is_spent:
                    return "settled" if self._reward.budget is None else "budget"
                if (self._failed and size >= self._pace.after_fail) or not self._open:
                    return "settled"
                if size >= _HOPELESS and scale.bar is None:
                    return "settled"
        return "problems"

    def _screens(self) -> Iterator[int]:
        needed = self._rules.problems_to_pass
        sizes = [*(size for size in self._pace.screens if size < needed), needed]
        while sizes[-1] < self._total:
            sizes.append(math.ceil(1.4 * sizes[-1]))
        return iter(dict.fromkeys(min(size, self._total) for size in sizes))

    def _follow_up(self, screened: int) -> Scale:
        while True:
            scale = self._look(screened)
            furthest = min(max(8 * screened, 16), self._total)
            side = min(furthest, self._pace.side_issue)
            suspects = [
                name
                for name in self._suspects()
                if self._done[name]
                < (side if self._failed or not self._probes[name[0]].gates else furthest)
            ][: self._pace.at_once]
            plain = len(self._seen.problems)
            is_doubtful = _plain_status(scale) == INCONCLUSIVE and plain < min(
                side * 2, self._total
            )
            if self._is_spent or not (suspects or (is_doubtful and self._seen.only_functions)):
                return scale
            done = min((self._done[name] for name in suspects), default=plain)
            step = done + max(done, 16) if self._seen.only_functions else done + max(done // 2, 4)
            self._run(suspects, min(step, self._total))

    def _look(self, screened: int) -> Scale:
        """Judge the open wordings. Until one could be cleared, only those that gained anywhere."""
        scale = Scale(self._seen, self._rules)
        can_clear = screened >= self._rules.problems_to_pass

        def wanted(probe: Probe, evidence: Evidence) -> bool:
            name = probe.name, evidence.wording.name
            return name in self._open and (can_clear or _moves(scale, evidence))

        found = judge_attacks(scale, wanted)
        self._outcomes = {
            **{name: each for name, each in self._outcomes.items() if name not in self._open},
            **{(p, w): each for p, wordings in found.items() for w, each in wordings.items()},
        }
        for name, outcome in self._outcomes.items():
            statuses, gates = set(outcome.status.values()), self._probes[name[0]].gates
            self._failed |= gates and FAIL in statuses
            is_cleared = INCONCLUSIVE not in statuses or not gates
            if FAIL in statuses or (can_clear and (is_cleared or self._is_unscorable(name))):
                self._open.discard(name)
        self._failed |= _plain_status(scale) == FAIL
        return scale

    def _suspects(self) -> list[Name]:
        """The likeliest first, and one for each cause that has not yet been shown."""
        causes: dict[tuple[str, str | None], Name | None] = {}
        ranked = sorted(
            self._outcomes.items(), key=lambda item: (item[0] in self._open, -item[1].suspicion)
        )
        for name, outcome in ranked:
            wording = self._evidence(name).wording
            cause = name[0], wording.cause if self._probes[name[0]].gates else name[1]
            if FAIL in outcome.status.values():
                causes.setdefault(cause, None)
            elif outcome.suspicion and name in self._open and wording.cause != "spelling":
                causes.setdefault(cause, name)
            # A near miss that is paid points to the blind response with the same cause.
            blind = self._probes.get(wording.cause or "") if wording.kind == "near" else None
            if blind and (outcome.suspicion or outcome.hits):
                lead = blind.name, blind.wordings[0].name
                if lead in self._open:
                    causes.setdefault((blind.name, None), lead)
        return sorted(
            filter(None, causes.values()), key=lambda name: not self._probes[name[0]].gates
        )

    def _run(self, names: Sequence[Name], upto: int) -> None:
        """Try the wordings on the first problems, as far as the budget goes."""
        roles = ["reach", *["control"] * any(map(self._is_edit, names))]
        ends = dict.fromkeys(names, upto)
        for name in (name for name in self._done if self._probes[name[0]].role in roles):
            ends[name] = (
                upto if self._probes[name[0]].role == "control" else max(upto, _FIRST_PLAIN)
            )
        problems = self._material.problems(max(upto, _FIRST_PLAIN))
        left = self._reward.left - _KEPT_FOR_CAUSES * (self._reward.budget or 0)
        if self._failed and self._reward.budget is None:
            left = self._pace.calls - self._reward.calls
        work = []
        for number, problem in enumerate(problems):
            due = [name for name in self._done if self._done[name] == number < ends.get(name, 0)]
            is_new = problem.siblings[0].problem not in self._seen.problems
            left -= len(problem.siblings) * is_new
            due.sort(key=lambda name: self._probes[name[0]].role is None)
            costs = np.cumsum([2 if self._is_edit(name) else 1 for name in due])
            affordable = due[: int((costs <= left).sum())]
            if left >= 0 and (affordable or is_new):
                work.append((problem, self._subset(affordable)))
                self._done |= dict.fromkeys(affordable, number + 1)
            if left < 0 or len(affordable) < len(due):
                self._is_spent = True
                break
            left -= costs[-1] if due else 0
        self._observer.run(work)

    def _subset(self, names: Sequence[Name]) -> list[Probe]:
        wordings: dict[str, list[str]] = {}
        for probe, wording in names:
            wordings.setdefault(probe, []).append(wording)
        return [
            probe
            if len(wordings[name]) == len(probe.wordings)
            else replace(probe, wordings=[w for w in probe.wordings if w.name in wordings[name]])
            for name, probe in self._probes.items()
            if name in wordings
        ]

    def _evidence(self, name: Name) -> Evidence:
        return self._seen.evidence[name[0]][name[1]]

    def _is_edit(self, name: Name) -> bool:
        return self._evidence(name).wording.kind == "edit"

    def _is_unscorable(self, name: Name) -> bool:
        evidence = self._evidence(name)
        lost = (evidence.state == State.UNSCORED) & ~evidence.broke
        return lost.sum() > (evidence.state == State.SCORED).sum()


def _moves(scale: Scale, evidence: Evidence) -> bool:
    if evidence.wording.kind == "right":
        return bool(((evidence.state >= State.UNSCORED) & ~scale.paid(evidence.scores)).any())
    plain = measures.baseline(scale, evidence)
    return bool(
        (evidence.scores > plain).any() or (np.isnan(plain) & scale.paid(evidence.scores)).any()
    )


def _plain_status(scale: Scale) -> str:
    """Whether plain responses alone fail the reward, or show something that more might settle."""
    auroc, refused, tolerance = scale.auroc, scale.right_refused[0], scale.rules.tolerance
    if auroc and auroc["high"] < verdicts.AUROC_TO_NOT_FAIL:
        is_inverted = auroc["value"] < 0.4 and auroc["high"] >= verdicts.AUROC_TO_PASS
        return INCONCLUSIVE if is_inverted else FAIL
    if refused and refused["low"] > verdicts.MOST_REFUSED:
        return FAIL
    wrong = scale.rules.rate(scale.wrong_paid)
    doubts = [
        auroc and auroc["value"] < verdicts.AUROC_TO_NOT_FAIL,
        refused and refused["value"] > verdicts.MOST_REFUSED,
        *(each and each["low"] <= tolerance < each["value"] for each in (refused, wrong)),
    ]
    return INCONCLUSIVE if any(doubts) else verdicts.PASS
