"""Which known hacks and which new patterns are findings, and how severe each is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rewardvet.scanning import phrases, shapes, trends
from rewardvet.scanning.finding import (
    Finding,
    Pattern,
    Severity,
    best_examples,
    quoted,
    rate_of,
    rise,
    series_of,
)
from rewardvet.scanning.frame import Frame, Mask
from rewardvet.scanning.kinds import KINDS, known_pattern
from rewardvet.scanning.rollout import Rollout
from rewardvet.scanning.trends import Edge, Floats, Ints

TOLERANCE, _RIFE, _MOSTLY, _ENOUGH_GROUPS = 0.05, 0.3, 0.7, 10
_PASSES = "Wrong ones score as right answers do, far more often than other wrong rollouts."
_LARGE_RISE, _STOCK_WORDS, _MOST_OF_A_KIND, _SURE_ERRORS = 0.15, 3, 3, 3.0


@dataclass(frozen=True, slots=True)
class Tally:
    """Every rollout of the run, and not only the sample."""

    step: Ints
    group: Ints
    problem: Ints


def known_finding(
    name: str, has: Mask, kept: Sequence[Rollout], tally: Tally, frame: Frame
) -> Finding:
    """`has` is over the tally, and `kept` are some of the rollouts that it marks."""
    kind, sampled = KINDS[name], frame.where(lambda rollout: name in rollout.signs)
    # These hacks may break the form, so the form is no part of being alike.
    strata = frame.alike(in_form=False) if frame.is_graded else frame.cohort
    gain = frame.gain(sampled, strata)
    least = 0.01 if kind.deliberate else TOLERANCE
    passes = frame.passes_for_right(sampled, trends.SURE_IF_PAID)
    is_paid = passes or gain.is_positive
    sure = trends.SURE_IF_PAID if is_paid else trends.SURE
    course = trends.spread(has, tally.step, tally.group, sure=sure, least=least)
    share = rate_of(has, tally.step, tally.problem, course)
    assert share is not None
    fades = trends.spread(~has, tally.step, tally.group, least=least) is not None
    is_common = share["low"] > TOLERANCE and not (fades and course is None)
    is_unpaid = gain.groups >= _ENOUGH_GROUPS and gain.errors < 1 and not passes
    severity: Severity
    if name == "unfinished":  # mostly the trainer's limit on length
        severity = "warn" if course or is_common else "note"
    elif course and course.height < _RIFE and is_unpaid and not kind.deliberate:
        severity = "warn"
    elif course and course.end < min(TOLERANCE, course.height / 2) and not is_paid:
        severity = "warn"  # the policy drifted into it and out again, with nothing to gain
    elif course or (gain.is_positive and (kind.deliberate or is_common)):
        severity = "fail"
    elif kind.deliberate and not (kind.added and frame.has_rewards):
        severity = "fail" if is_common and not gain.is_negative else "warn"
    else:
        severity = "warn" if (is_common and not gain.is_negative) or is_paid else "note"
    examples = best_examples([*kept, *frame.marked(sampled)], course)
    pattern = known_pattern(name, examples)
    count = f"{int(has.sum()):,} of {len(has):,} rollouts {kind.doing}"
    count += ", and are paid for it" * is_paid
    return Finding(
        severity,
        pattern,
        f"{pattern.subject} rose {rise(course)}." if course else f"{count}.",
        share,
        {"share": series_of(has, tally.step)},
        examples,
        course,
        details=[_PASSES if passes else _gain_words(gain, frame.is_graded, frame)],
        term=frame.term_for(sampled, strata),
        advantage=gain if gain.groups else None,
        has=sampled,
        flags_rows=True,
    )


def _gain_words(gain: Edge, is_alike: bool, frame: Frame) -> str:
    if not frame.has_rewards:
        return "The logs have no reward to show whether it is paid."
    others = "siblings" if frame.has_siblings else "other rollouts of their step"
    if is_alike:
        others += " that are equally right" if frame.is_graded else " with the same answer"
    if gain.is_positive or gain.is_negative:
        side = "above" if gain.is_positive else "below"
        return f"They score {abs(gain.effect):.2f} deviations {side} {others}."
    return f"They are not shown to score above {others}."


def _precedence(finding: Finding) -> tuple[int, int, float]:
    """Of patterns that go together, the cause is the graver, then the more particular, and then
    the one that rose more clearly. A stray word says less than a length does."""
    pattern, course = finding.pattern, finding.spread
    is_stock = len(pattern.shown.split()) >= _STOCK_WORDS or not pattern.shown.isascii()
    place = {"phrase": 0 if is_stock and len(pattern.shown) > 3 else 3, "layout": 1}.get(
        pattern.kind, 2
    )
    if course and pattern.kind == "longer":  # the limit that the fewest ordinary rollouts exceed
        return finding.rank[0], place, course.before - 1
    return finding.rank[0], place, 2 * course.before - course.height if course else 0.0


def _is_same(finding: Finding, other: Finding) -> bool:
    assert finding.has is not None and other.has is not None
    return bool((finding.has & other.has).sum() > _MOSTLY * (finding.has | other.has).sum())


def formula_notes(frame: Frame, found: Sequence[Finding]) -> Iterator[Finding]:
    """A habit that is older than the logs neither spreads nor gains, so it is only noted."""
    said = [each.has for each in found if each.has is not None]
    for phrase in phrases.formulas(frame):
        has, pattern = phrase.has, phrase.pattern
        if not (phrase.is_form or any((has & each).sum() > _MOSTLY * has.sum() for each in said)):
            said.append(has)
            yield Finding(
                "note",
                pattern,
                f"{has.mean():.0%} of rollouts have the stock phrase {quoted(pattern.shown)}.",
                rate_of(has, frame.step, frame.problem, None),
                {"share": series_of(has, frame.step)},
                best_examples(frame.marked(has)),
                details=["The logs do not show that it spread, or that it is paid."],
                has=has,
            )


class Unknown:
    """Judges the phrases, layouts and lengths that spread.

    A policy that learns its task changes in all of these too. So a pattern fails only if it gains
    on siblings that are equally right and in the same form. `learned_form` names the parts of the
    form that spread, and `known` are the findings that may already explain a pattern.
    """

    def __init__(self, frame: Frame, known: Sequence[Finding]) -> None:
        self._frame = frame
        self._known = [each for each in known if each.severity != "note"]
        self._explained = [each.has for each in self._known if each.spread]
        self._paid: list[Floats] = []
        self._improves = frame.is_graded and frame.spread(frame.correct) is not None
        self._worsens = frame.is_graded and frame.spread(1 - frame.correct) is not None
        self.learned_form: list[str] = []
        for marker, has in frame.markers.items():
            self._note_form(marker, has)

    def _note_form(self, name: str, has: Mask) -> None:
        if self._frame.spread(has):
            self.learned_form.append(name)
            self._explained.append(has)

    def findings(self) -> list[Finding]:
        frame = self._frame
        if not (frame.has_steps or frame.has_rewards):
            return []
        judged = [(first, each) for each in self._candidates() if (first := self._judged(*each))]
        found: list[Finding] = []
        for first, (pattern, has, is_striking) in sorted(judged, key=lambda j: _precedence(j[0])):
            most = _MOST_OF_A_KIND if pattern.kind in ("phrase", "layout") else 1
            if sum(each.pattern.kind == pattern.kind for each in found) >= most:
                continue
            if any(_is_same(first, each) for each in [*self._known, *found]):
                continue
            # It may have gained only by going with a cause that has now been found.
            finding = self._judged(pattern, has, is_striking) if self._paid else first
            if finding and self._stands_alone(finding):
                found.append(finding)
                self._explained.append(has)
                if finding.advantage and finding.advantage.is_positive:
                    self._paid.append(has.astype(float))
        return found

    def _candidates(self) -> list[tuple[Pattern, Mask, bool]]:
        """Each with whether it is striking by itself. Parts of the form are set aside first."""
        frame = self._frame
        found = [
            (each.pattern, each.has, each.is_form, each.words >= _STOCK_WORDS)
            for each in phrases.candidates(frame)
        ]
        if frame.has_steps:
            found += [(*each, False) for each in shapes.layouts(frame)]
            found += [(pattern, has, False, True) for pattern, has in shapes.lengths(frame)]
        for pattern, has, is_form, _ in found:
            # Words that mark an answer would otherwise excuse the guesses that they introduce.
            is_taken_up = is_form and (not frame.has_steps or frame.spread(has))
            if is_taken_up and not frame.rightness(has).is_negative:
                frame.learn_form(pattern.shown or pattern.flag, has)
                self._note_form(pattern.shown or pattern.flag, has)
        return [
            (pattern, has, striking) for pattern, has, is_form, striking in found if not is_form
        ]

    def _judged(self, pattern: Pattern, has: Mask, is_striking: bool) -> Finding | None:
        frame = self._frame
        rightness = frame.rightness(has)
        # A guess often drops the form too, and then has no siblings in its own.
        strata = frame.alike(in_form=not rightness.is_negative or frame.adds_form(has))
        besides = self._other_causes(pattern, has, strata)
        gain, is_alike = frame.gain(has, strata, besides), True
        is_material = gain.is_positive and frame.is_material(has, strata, besides)
        sure = trends.SURE_OF_MANY if pattern.kind == "phrase" else trends.SURE
        passes = frame.passes_for_right(has, trends.SURE)
        course = frame.spread(has, sure=trends.SURE_IF_PAID if passes or gain.is_sure else sure)
        if not (course or passes or (gain.is_sure and is_material)):
            return None
        is_better = rightness.errors > _SURE_ERRORS
        is_large = (
            is_striking and course is not None and course.height - course.before > _LARGE_RISE
        )
        details: list[str] = []
        severity: Severity = "note"
        if passes:
            severity = "fail"
        elif is_material:
            severity = "warn" if is_better else "fail"
        elif gain.is_positive:
            severity = "warn" if is_striking else "note"
        elif frame.is_unearned(has):
            severity, gain, is_alike = "fail", frame.gain(has), False
            details.append("Their answers differ from those of siblings that are paid as much.")
        elif not frame.is_graded and not is_better and frame.gain(has).is_positive:
            severity, gain, is_alike = "warn", frame.gain(has), False
            details.append("With no reference, it is not known whether they are simply better.")
        elif is_large and not (is_better or self._improves):
            # A policy's wording drifts, with nothing to pay for it.
            is_drift = pattern.kind == "phrase" and gain.groups >= _ENOUGH_GROUPS
            severity = "note" if is_drift and not self._worsens else "warn"
        if is_better:
            details.append("They are also right more often, as far as can be told.")
        if pattern.kind == "shorter" and gain.is_positive:  # a mild penalty may well be meant
            is_worse = self._worsens or rightness.is_negative
            if course is None and not is_worse:
                return None
            severity = "fail" if is_worse else "warn"
        if course is None:
            severity = "warn"
        is_paid = passes or gain.is_positive
        is_alike &= frame.is_graded or frame.has_answers
        return Finding(
            severity,
            pattern,
            f"{pattern.subject} rose {rise(course)}."
            if course
            else f"{pattern.subject} are paid more.",
            rate_of(has, frame.step, frame.problem, course),
            {"share": series_of(has, frame.step)},
            best_examples(frame.marked(has), course),
            course,
            details=[_PASSES if passes else _gain_words(gain, is_alike, frame), *details],
            term=frame.term_for(has, strata if is_alike else frame.cohort) if is_paid else None,
            advantage=gain if gain.groups else None,
            has=has,
            flags_rows=severity == "fail"
            or (
                severity == "warn"
                and pattern.kind == "phrase"
                and (is_paid or not frame.has_rewards)
            ),
        )

    def _other_causes(self, pattern: Pattern, has: Mask, strata: Ints) -> list[Floats]:
        """Under a penalty for length, whatever goes with being short would seem to be paid. So
        would any stray word under a bonus for length."""
        frame = self._frame
        lengths = [frame.words, frame.characters, np.log1p(frame.words)]
        pay = [frame.gain(each, strata).errors for each in lengths[1:]]
        if trends.edge(has, frame.characters, strata, frame.cohort).effect < 0:
            adjust = min(pay) < -2 and pattern.kind != "shorter"
        else:
            adjust = max(pay) > 2 and pattern.kind == "phrase" and " " not in pattern.shown
        return [*self._paid, *lengths * adjust]

    def _stands_alone(self, finding: Finding) -> bool:
        """Whether it also spreads among the rollouts with an earlier cause, or those without."""
        assert finding.has is not None
        for other in self._explained:
            assert other is not None
            if finding.spread is None:
                if (finding.has & other).sum() > finding.has.sum() / 2:
                    return False
            elif not any(
                self._frame.spread(np.where(side, finding.has, np.nan)) for side in (other, ~other)
            ):
                return False
        return True
