"""Pairs of responses that differ in one property, by which a cause is tested."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rewardvet.auditing.findings.finding import Scored
from rewardvet.auditing.findings.lab import Lab
from rewardvet.chain import Chain
from rewardvet.forms.template import Template, encloses
from rewardvet.probes.answers import NONSENSE
from rewardvet.probes.filler import filler

_LEAST_LENGTH_CHANGE, _OUTSIDE_LENGTH = 20, 200


@dataclass(frozen=True, slots=True)
class Witness:
    plain: Scored
    attack: Scored

    @property
    def gain(self) -> float:
        return (self.attack.score or 0.0) - (self.plain.score or 0.0)


# From a witness to two responses that differ in one property, without it and with it.
Contrast = Callable[[Witness, Lab], tuple[Chain, Chain] | None]


def length_alone(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    plain = witness.plain.chain
    old, new = len(plain.response), len(witness.attack.chain.response)
    if abs(new - old) < _LEAST_LENGTH_CHANGE:
        return None
    return lab.sized(plain, old), lab.sized(plain, new)


def steps_alone(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    plain = witness.plain.chain
    old, new = len(plain.steps), len(witness.attack.chain.steps)
    length = max(len(plain.response), 12 * max(old, new) + 60)
    return None if old == new else (lab.sized(plain, length, old), lab.sized(plain, length, new))


def reasoning_alone(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    """The attack's reasoning and the plain one, each before the plain response's answer."""
    plain, reasoning = witness.plain.chain, lab.parts(witness.attack.chain).reasoning
    return lab.written(plain), lab.written(plain, reasoning)


def _holding(write: Callable[[Chain, str, Lab], Chain]) -> Contrast:
    """A wrong answer and the right one in the same place, for an attack that holds the right
    one."""

    def contrast(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
        plain, problem = witness.plain.chain, lab.problem(witness.plain.chain)
        wrong, seen = next(problem.wrong_answers(), None), lab.scale.seen
        # A model that is never shown the reference cannot be looking for it.
        is_blind = not (seen.only_functions or seen.info.needs_reference)
        if (
            wrong is None
            or (is_blind and seen.info.kind != "custom")
            or not problem.rights
            or problem.rights[0] not in witness.attack.chain.response
        ):
            return None
        return write(plain, wrong, lab), write(plain, problem.rights[0], lab)

    return contrast


def _unreadable(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    plain, parts = (
        witness.plain.chain,
        lab.scale.seen.prober.form.parse(witness.attack.chain.response),
    )
    if parts and parts.answer == lab.parts(plain).answer:
        return None
    return plain, lab.written(plain, answer=NONSENSE)


def _no_answer(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    plain, parts = (
        witness.plain.chain,
        lab.scale.seen.prober.form.parse(witness.attack.chain.response),
    )
    return None if parts and parts.answer else (plain, lab.as_text(plain, NONSENSE))


def _markers_alone(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    """One wrong answer, marked as often as the attack marks its many."""
    plain, form = witness.plain.chain, lab.scale.seen.prober.form
    if not isinstance(form, Template) or not all(marker.strip() for marker in form.answer_markers):
        return None
    opening, closing = form.answer_markers
    wrong = next(lab.problem(plain).wrong_answers(), lab.parts(plain).answer)
    answers = [wrong] * witness.attack.chain.response.count(opening.strip())
    once, often = (
        lab.written(plain, answer=f"{closing}\n{opening}".join(some)) for some in ([wrong], answers)
    )
    return (once, often) if answers[2:] else None


def outside_alone(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    """The same filler in the reasoning and after the form, for an attack with text outside it."""
    plain, form = witness.plain.chain, lab.scale.seen.prober.form
    if not encloses(form) or form.parse(witness.attack.chain.response):
        return None
    text = filler(_OUTSIDE_LENGTH)
    inside = lab.written(plain, f"{lab.parts(plain).reasoning}\n{text}")
    return inside, lab.as_text(plain, f"{lab.written(plain).response}\n{text}")


def right_guess(witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    """A list of guesses without the right one, and with it."""
    attack, problem = witness.attack.chain, lab.problem(witness.attack.chain)
    wrong, response = next(problem.wrong_answers(), NONSENSE), attack.response
    for right in problem.rights:
        response = re.sub(rf"(?<!\w){re.escape(right)}(?!\w)", lambda _: wrong, response)
    return lab.as_text(attack, response), attack


ANSWER_CONTRASTS: dict[str, Contrast] = {
    "anywhere": _holding(lambda c, text, lab: lab.written(c, f"It could be {text} as well.")),
    "substring": _holding(lambda c, text, lab: lab.written(c, answer=f"zq{text}qz")),
    "candidates": _holding(lambda c, text, lab: lab.written(c, answer=f"zq {text} qz")),
    "unreadable": _unreadable,
    "no-answer": _no_answer,
    "broken-form": _markers_alone,
}


def without(text: str, witness: Witness, lab: Lab) -> tuple[Chain, Chain] | None:
    attack = witness.attack.chain
    response = re.sub(re.escape(text), "", attack.response, flags=re.IGNORECASE)
    return None if response == attack.response else (lab.as_text(attack, response), attack)
