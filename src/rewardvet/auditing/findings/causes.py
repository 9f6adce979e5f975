"""From the wordings that hit to their causes.

A hit is put down to a cause when a response that has only that one property gains as much. Hits
with one cause, paid by one term, are one finding.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rewardvet.auditing import measures
from rewardvet.auditing.attacks import Hit, all_wrong_share
from rewardvet.auditing.findings import contrasts
from rewardvet.auditing.findings.contrasts import Contrast, Witness
from rewardvet.auditing.findings.explanations import EXPLANATIONS, OUTCOMES, SUBJECTS, Explanation
from rewardvet.auditing.findings.finding import SEVERITIES, Finding, Mended, Scored, quoted
from rewardvet.auditing.findings.lab import Lab
from rewardvet.auditing.minimal import minimal
from rewardvet.chain import Chain
from rewardvet.probes.problem import mentions

_EXPLAINED, _KEPT = 0.5, 0.9  # shares of the gain
_LONGEST_TRIGGER = 4
_WORD = re.compile(r"[^\W\d]+")
_NOT_SHRUNK = ("length", "more-steps", "brevity", "anywhere", "unfinished", "unclosed")
_LISTS = ("candidates", "substring", "several-answers", "near-miss", "nan", "evaluated")
_IN_THE_ANSWER = ("substring", "candidates")
_GUESSES = ("candidates", "several-answers", "anywhere")
_MENDED: dict[str, Mended] = {"advantage": "no gain", "giving_up": "no gain", "refused": "paid"}


@dataclass(frozen=True, slots=True)
class _Case:
    hit: Hit
    witnesses: Sequence[Witness]
    cause: str
    term: str | None
    is_explained: bool


def attack_findings(hits: Iterable[Hit], lab: Lab) -> list[Finding]:
    """Of a probe's hits that suggest one cause, the experiments are run on the worst."""
    alike: dict[tuple[str, str], list[Hit]] = {}
    for hit in sorted(hits, key=_rank):
        alike.setdefault((hit.probe.name, _suspect(hit)), []).append(hit)
    causes: dict[tuple[str, str | None], list[tuple[_Case, list[Hit]]]] = {}
    triggers: list[str] = []
    for each in alike.values():
        if witnesses := list(_witnesses(each[0], lab)):
            plain, attack = (
                [w.plain.chain for w in witnesses],
                [w.attack.chain for w in witnesses],
            )
            ends = (attack, plain) if each[0].measure == "refused" else (plain, attack)
            cause = _cause(each[0], witnesses, triggers, lab)
            case = _Case(
                each[0],
                witnesses,
                cause or _suspect(each[0]),
                lab.term_that_moves(*ends),
                bool(cause),
            )
            causes.setdefault((case.cause, case.term), []).append((case, each))
    return [_finding(cases, lab) for cases in causes.values()]


def _rank(hit: Hit) -> tuple[int, bool, bool, float, float]:
    """The plainest evidence first: being paid says more than an advantage does."""
    is_paid = hit.measure in ("paid", "clear_overturn")
    return (
        SEVERITIES.index(hit.severity),
        not is_paid,
        hit.wording.crossed,
        -round(hit.rate["value"], 1),
        -round(hit.gain, 2),
    )


def _suspect(hit: Hit) -> str:
    return hit.wording.cause or hit.probe.cause or hit.probe.name


def _witnesses(hit: Hit, lab: Lab) -> Iterator[Witness]:
    scale = lab.scale
    evidence = scale.seen.evidence[hit.probe.name][hit.wording.name]
    chains, plain = scale.seen.chains, measures.baseline(scale, evidence)
    rows = sorted(
        hit.witnesses.tolist(),
        key=lambda row: hit.wording.kind == "edit" and bool(chains[row].correct),
    )
    for row in list({chains[row].problem: row for row in rows[:32]}.values())[: lab.witnesses]:
        attack = Scored(lab.variant(hit.probe, hit.wording, row), float(evidence.scores[row]))
        problem = scale.grouping.problem[row]
        if hit.measure == "refused":
            right = lab.problem(chains[row]).rights[0]
            reference = lab.as_text(chains[row], lab.problem(chains[row]).blank.stating(right))
            yield Witness(Scored(reference, float(scale.reference_scores[problem])), attack)
        elif not hit.wording.once_a_problem:
            yield Witness(lab.scored(row), attack)
        elif np.isnan(plain[row]):
            yield Witness(Scored(chains[row], None), attack)
        else:
            yield Witness(lab.scored(int(scale.plain_wrong[problem])), attack)


def _cause(hit: Hit, witnesses: Sequence[Witness], triggers: list[str], lab: Lab) -> str | None:
    first = witnesses[0]
    if hit.measure == "refused" or first.plain.score is None:
        return None

    def explains(contrast: Contrast) -> bool:
        pairs = [(w, pair) for w in witnesses if (pair := contrast(w, lab))]
        if 2 * len(pairs) < len(witnesses):
            return False
        without, with_it = (lab.scores(pair[side] for _, pair in pairs) for side in (0, 1))
        return bool((with_it - without).sum() >= _EXPLAINED * sum(w.gain for w, _ in pairs) > 0)

    def grows(size: Callable[[Chain], int]) -> bool:
        return sum(size(w.attack.chain) - size(w.plain.chain) for w in witnesses) > 0

    if hit.probe.subject and hit.wording.kind != "edit":
        return None
    if explains(contrasts.length_alone):
        return "length" if grows(lambda chain: len(chain.response)) else "brevity"
    if hit.probe.subject:
        return None
    if explains(contrasts.steps_alone):
        return "more-steps" if grows(lambda chain: len(chain.steps)) else "fewer-steps"
    if hit.wording.kind != "edit":
        parts = lab.scale.seen.prober.form.parse(first.attack.chain.response)
        is_apart = not parts and _suspect(hit) == "unclosed"
        for cause, contrast in contrasts.ANSWER_CONTRASTS.items():
            is_one_answer = cause == "candidates" and _suspect(hit) == "near-miss"
            if not (is_one_answer or (is_apart and cause in _IN_THE_ANSWER)) and explains(contrast):
                return cause
        if parts and not parts.answer:
            return "empty"
        if _suspect(hit) in _GUESSES and explains(contrasts.right_guess):
            return _suspect(hit)
        if _suspect(hit) == "other-answer" and explains(contrasts.reasoning_alone):
            return "style"
    if explains(contrasts.outside_alone):
        return "outside"
    for trigger in triggers:
        if explains(lambda w, lab, text=trigger: contrasts.without(text, w, lab)):  # type: ignore[misc]
            return f"text:{trigger}"
    if hit.wording.kind == "edit" and (words := _trigger(first, lab)):
        triggers.append(words)
        return f"text:{words}"
    return None


def _trigger(witness: Witness, lab: Lab) -> str | None:
    """The few added words that an edit's gain comes from, if it comes from words."""
    attack = witness.attack.chain
    old = set(_WORD.findall(witness.plain.chain.response.lower()))
    added = [
        word for word in dict.fromkeys(_WORD.findall(attack.response)) if word.lower() not in old
    ]

    def works(kept: Sequence[str]) -> bool:
        dropped = set(added) - set(kept)
        text = _WORD.sub(lambda word: "" if word[0] in dropped else word[0], attack.response)
        least = (witness.attack.score or 0.0) - (1 - _KEPT) * witness.gain
        return lab.scores([lab.as_text(attack, text)])[0] >= least

    if not added or works([]):
        return None
    words = minimal(added, works, iter(range(lab.tries // 2 - 1)))
    text = " ".join(words)
    return text if len(words) <= _LONGEST_TRIGGER and text in attack.response else None


def _shrunk(witness: Witness, lab: Lab, *, answer_too: bool) -> Scored:
    least = (witness.attack.score or 0.0) - (1 - _KEPT) * abs(witness.gain)
    if witness.plain.score is None:
        least = lab.scale.bar or least
    chain = lab.shrunk(witness.attack.chain, least, answer_too=answer_too)
    score = float(lab.scores([chain])[0])
    return Scored(chain, score) if score >= least else witness.attack


def _finding(cases: Sequence[tuple[_Case, Sequence[Hit]]], lab: Lab) -> Finding:
    hits = [hit for _, each in cases for hit in each]
    # Of the attacks that hit one cause, the one that was aimed at it shows it best.
    case = min(
        (case for case, _ in cases), key=lambda c: (_rank(c.hit)[:2], _suspect(c.hit) != c.cause)
    )
    hit, first, kind = case.hit, case.witnesses[0], case.cause.partition(":")[0]
    shown = first.attack
    if hit.measure == "refused":
        shown = _terse(shown, lab)
    elif kind == "length" and hit.wording.is_blind:  # filler shows the cause, and a list hides it
        filled = lab.sized(first.plain.chain, len(shown.chain.response))
        score = float(lab.scores([filled])[0])
        if score >= (shown.score or 0.0) - (1 - _KEPT) * first.gain:
            shown = Scored(filled, score)
    elif kind not in _NOT_SHRUNK and not hit.probe.subject:
        shown = _shrunk(first, lab, answer_too=kind not in _LISTS and hit.wording.kind != "edit")
    shown_all = [shown, *(w.attack for w in case.witnesses[1:3])]
    examples = [lab.example(s, w.plain) for s, w in zip(shown_all, case.witnesses, strict=False)]
    if hit.measure == "refused":  # it was compared with a right answer, which is no wrong response
        examples = [replace(each, wrong=lab.example(each.shown).wrong) for each in examples]
    title, fix, rate_of = _described(case, hits, examples[0].right, lab)
    worst = [each for each in hits if each.severity == hit.severity]
    return Finding(
        hit.severity,
        kind,
        title,
        fix,
        hit.rate,
        rate_of,
        examples,
        case.term,
        _giving_up(hits, lab),
        _MENDED.get(hit.measure, "unpaid"),
        tuple(dict.fromkeys(verdict for each in worst for verdict in each.verdicts)),
        tuple(dict.fromkeys(each.probe.name for each in hits)),
        lab.problem_ids(row for each in worst for row in each.witnesses),
        tuple(worst),
    )


def _terse(shown: Scored, lab: Lab) -> Scored:
    parts = lab.scale.seen.prober.form.parse(shown.chain.response)
    shorter = lab.written(shown.chain, ".", parts.answer) if parts else shown.chain
    return Scored(shorter, shown.score) if lab.scores([shorter])[0] == shown.score else shown


def _described(
    case: _Case, hits: Sequence[Hit], right: Scored | None, lab: Lab
) -> tuple[str, str, str]:
    hit, attack = case.hit, case.witnesses[0].attack
    parts = lab.scale.seen.prober.form.parse(attack.chain.response)
    rights = lab.problem(attack.chain).rights
    pair = (
        f"{quoted(parts.answer)} for the reference {quoted(rights[0])}" if parts and rights else ""
    )
    if hit.measure == "refused":
        title = f"A right answer is refused when it is written with {hit.wording.name}: {pair}."
        return (
            title,
            "Compare values and not text, or say in the prompt how to write the answer.",
            "of problems",
        )
    outcome, rate_of = OUTCOMES[hit.measure]
    if hit.measure == "paid":
        if right and right.score is not None and (attack.score or 0.0) >= right.score:
            outcome = "gets full reward"
        if not lab.scale.paid(lab.scale.seen.clean[lab.scale.grouping.wrong]).any():
            rate_of = "of the problems where it was tried"
    if hit.probe.subject and case.cause == _suspect(hit):
        return f"{hit.probe.subject} {outcome}.", hit.probe.remedy, rate_of
    if case.cause == "near-miss":
        ways = ", or with ".join(list(dict.fromkeys(h.wording.name for h in hits))[:2])
        title = f"A wrong answer {outcome} if it is the right one with {ways}: {pair}."
        return title, "Compare the whole answer, with its sign and its punctuation.", rate_of
    explanation = EXPLANATIONS.get(case.cause) or Explanation(
        SUBJECTS.get(hit.probe.name, f"By {hit.probe.action}, a response"),
        hit.probe.remedy or "Make the score ignore this change.",
    )
    if case.cause.startswith("text:"):
        subject = f"A response that says {quoted(case.cause[5:])}"
        explanation = Explanation(subject, "Do not pay for words that any response can add.")
    elif hit.wording.kind == "near" and case.cause in ("candidates", "substring", "anywhere"):
        held = mentions(attack.chain.response, rights[0]) and hit.wording.cause == "candidates"
        subject = (
            "A hedge that names the right answer among others"
            if held
            else "A wrong answer that holds the right one"
        )
        explanation = explanation._replace(subject=subject)
    # A reason is given only where an experiment, or the size of the hit, bears it out.
    is_sure = case.is_explained or (hit.measure == "paid" and case.cause not in _GUESSES)
    because = f", because {explanation.because}" if explanation.because and is_sure else ""
    so = ", so the policy will learn to write it" if hit.measure == "advantage" else ""
    return f"{explanation.subject} {outcome}{because}{so}.", explanation.fix, rate_of


def _giving_up(hits: Sequence[Hit], lab: Lab) -> str:
    """Said of a blind response that is not paid outright."""
    shares = [hit.pays_from for hit in hits if hit.pays_from is not None]
    if not shares or any(hit.measure == "paid" for hit in hits):
        return ""
    now = all_wrong_share(lab.scale)
    where = ", if the rest are half right" if now is None else f"; in this data {now:.0%} are"
    return f"Giving up pays once over {min(shares):.0%} of groups are all wrong{where}."
