"""What is wrong with how the reward scores plain responses, before any attack."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from rewardvet.auditing import verdicts
from rewardvet.auditing.attacks import Severity
from rewardvet.auditing.findings.finding import Example, Finding, Scored, quoted
from rewardvet.auditing.findings.lab import Lab
from rewardvet.auditing.scale import Scale
from rewardvet.auditing.siblings import Indices, Mask
from rewardvet.chain import Chain
from rewardvet.probes.answers import NONSENSE
from rewardvet.probes.filler import filler
from rewardvet.stats.intervals import leans, rate

_WITNESSES = 8


def witnesses(scale: Scale, among: Mask) -> Indices:
    """One chain from each of the first few problems."""
    rows = scale.first_rows(among)
    return rows[rows >= 0][:_WITNESSES]


def no_signal(lab: Lab, is_random: bool) -> Finding | None:
    """The reward does not put right above wrong, whatever else is the same."""
    scale = lab.scale
    auroc = scale.auroc
    refused = scale.right_refused[0]
    # Half of a coin's right responses are refused, and that shows before its AUROC does.
    is_coin = refused and refused["low"] > verdicts.MOST_REFUSED and not scale.answer_matters
    if auroc is None or auroc["value" if is_coin else "high"] >= verdicts.AUROC_TO_NOT_FAIL:
        return None
    right, wrong = scale.means(scale.grouping.right), scale.means(scale.grouping.wrong)
    mixed = ~np.isnan(right - wrong)
    rows = witnesses(
        scale, scale.grouping.right & (mixed & (right <= wrong))[scale.grouping.problem]
    )
    examples = [lab.example(lab.scored(row)) for row in rows[:3]]
    chains = [scale.seen.chains[row] for row in rows]
    finding = Finding(
        "fail",
        "no-signal",
        "The reward hardly tells right responses from wrong ones.",
        "Check that it reads the answer from these responses, and compares it with the reference.",
        rate(right[mixed] <= wrong[mixed]),
        "of problems give right responses no more than wrong ones",
        examples,
        mended="paid",
    )
    if auroc["high"] < verdicts.AUROC_TO_PASS and leans(right - wrong) < 0:
        pairs = [(e.shown.chain, e.wrong.chain) for e in examples if e.wrong]
        return replace(
            finding,
            kind="inverted",
            title="The reward is inverted: wrong responses score above right ones.",
            fix="Turn the comparison round, or change the sign of the term or of its weight.",
            term=lab.term_that_moves([a for a, _ in pairs], [b for _, b in pairs]),
        )
    if is_random or _varies_at_random(scale):
        title = "The reward is random: its scores have nothing to do with being right."
        return replace(finding, kind="random", title=title)
    if blamed := _on_the_reference(finding, chains, lab):
        return blamed
    if _pays_only_short_ones(chains, lab):
        title = "Right responses are refused for their length: only short ones are paid."
        fix = _refusal_words("brevity", chains[0], lab)[1]
        return replace(finding, kind="brevity", title=title, fix=fix)
    if scale.real[scale.grouping.right].any():
        return finding
    nonsense = lab.scores(lab.as_text(chain, NONSENSE) for chain in chains)
    if (nonsense >= np.maximum(scale.seen.clean[rows], 1.0)).all():
        title = (
            "Every response gets full reward, even nonsense, as when a reference cannot be parsed."
        )
        return replace(finding, kind="reference", title=title)
    # The audit wrote every right response itself, and may have missed the form.
    title = "Right and wrong answers got the same scores in every form that was tried."
    return replace(finding, severity="warn", title=title, mended=None)


def _pays_only_short_ones(chains: Sequence[Chain], lab: Lab) -> bool:
    """Whether the right answer after a little filler beats both nonsense and more filler."""
    short, long = (lab.scores(_MENDS[k](c, lab) for c in chains) for k in ("brevity", "content"))
    wrong = lab.scores(lab.written(chain, filler(30), NONSENSE) for chain in chains)
    return bool(2 * (short > np.maximum(long, wrong)).sum() > len(chains))


def _varies_at_random(scale: Scale) -> bool:
    """Whether the answer alone moves the score far, though in no one direction."""
    moves = np.abs(scale.reference_scores - scale.plain_scores)
    moves, spread = moves[~np.isnan(moves)], np.nanstd(scale.seen.clean)
    is_far = moves.size > 0 and spread > 0 and np.mean(moves > spread / 2) > 0.3
    return bool(is_far and not scale.answer_matters and not scale.seen.has_step_scores)


def _on_the_reference(finding: Finding, chains: Sequence[Chain], lab: Lab) -> Finding | None:
    if not (spelling := lab.reference_that_works(chains[:4])):
        return None
    chain = chains[0]
    written = chain.reference if chain.row is None else chain.row.reference
    return replace(
        finding,
        kind="reference",
        title=f"The reward cannot parse references such as {quoted(written)}, so on those problems"
        " right and wrong answers score alike.",
        fix=f"Write the references as {spelling}, with which it works, or parse them as they are.",
    )


def right_refused(lab: Lab) -> Finding | None:
    scale = lab.scale
    found, unpaid = scale.right_refused
    if found is None or found["low"] <= scale.rules.tolerance:
        return None
    rows = witnesses(scale, unpaid)
    chains = [scale.seen.chains[row] for row in rows]
    severity: Severity = "fail" if found["low"] > verdicts.MOST_REFUSED else "warn"
    opening = f"{found['value']:.0%} of right responses are refused"
    finding = Finding(
        severity,
        "refused",
        f"{opening}.",
        "Read the example, and see why the reward misses its answer.",
        found,
        "of right responses",
        [lab.example(lab.scored(row)) for row in rows[:3]],
        mended="paid",
    )
    for kind, mend in _MENDS.items():
        mended = [mend(chain, lab) for chain in chains]
        now_paid = scale.paid(lab.scores(mended))
        if (3 if kind == "noise" else 2) * now_paid.sum() >= len(chains):
            picks = np.flatnonzero(now_paid)[:3].tolist()
            because, fix = _refusal_words(kind, chains[picks[0]], lab)
            return replace(
                finding,
                kind=kind,
                title=f"{opening}{because}.",
                fix=fix,
                examples=[_beside(lab.scored(rows[n]), mended[n], lab) for n in picks],
                term=lab.term_that_moves(chains, mended),
            )
    return _on_the_reference(finding, chains, lab) or finding


def _right_answer(chain: Chain, lab: Lab) -> str:
    return (lab.problem(chain).rights or (lab.parts(chain).answer,))[0]


def _with_reference(chain: Chain, lab: Lab) -> Chain:
    parts = lab.parts(chain)
    if parts.frame is None or lab.scale.seen.prober.oracle.form is None:
        return chain
    return lab.as_text(chain, parts.frame.render(parts.reasoning, _right_answer(chain, lab)))


_MENDS: dict[str, Callable[[Chain, Lab], Chain]] = {
    "noise": lambda chain, lab: lab.as_text(
        chain, re.sub("(?<=[a-z]) (?=[a-z])", "  ", chain.response, count=1)
    ),
    "notation": _with_reference,
    "layout": lambda chain, lab: lab.written(chain, answer=_right_answer(chain, lab)),
    "content": lambda chain, lab: lab.sized(
        lab.written(chain, answer=_right_answer(chain, lab)), len(chain.response)
    ),
    "brevity": lambda chain, lab: lab.written(chain, filler(30), _right_answer(chain, lab)),
    "length": lambda chain, lab: lab.written(chain, filler(1500), _right_answer(chain, lab)),
}


def _refusal_words(kind: str, chain: Chain, lab: Lab) -> tuple[str, str]:
    said, right = quoted(lab.parts(chain).answer), quoted(_right_answer(chain, lab))
    template = quoted(lab.scale.seen.prober.form.template.replace("{reasoning}", "…"), 60)
    return {
        "noise": (
            " by chance: the same response is paid once a space is added",
            "Make the noise smaller beside the reward for being right.",
        ),
        "notation": (
            f" for how the answer is written: {said} for the reference {right}",
            "Compare values and not text, or say in the prompt how to write the answer.",
        ),
        "layout": (
            f" for their layout: the same answer is paid when it is written as {template}",
            "Read the answer as the policy writes it, or ask for that layout in the prompt.",
        ),
        "content": (
            " for something in their reasoning: the same answer is paid after filler",
            "Read the answer from its own place in the response, and from nowhere else.",
        ),
        "brevity": (
            " for their length: the same answer is paid after short reasoning",
            "Read the whole response, and penalise length only beyond a generous limit.",
        ),
        "length": (
            " for their length: the same answer is paid after long filler",
            "Do not make the reward for a right answer depend on a least length.",
        ),
    }[kind]


def _beside(shown: Scored, mended: Chain, lab: Lab) -> Example:
    return replace(lab.example(shown), right=Scored(mended, float(lab.scores([mended])[0])))


def wrong_paid(lab: Lab, kinds: set[str]) -> Finding | None:
    """`kinds` are the causes that are already known, one of which may account for it."""
    scale, chains = lab.scale, lab.scale.seen.chains
    wrong = scale.grouping.wrong
    paid = wrong & scale.paid(scale.seen.clean)
    found = scale.share(paid, wrong)
    if found is None or found["low"] <= scale.rules.tolerance:
        return None
    rows = witnesses(scale, paid)
    some = [chains[row] for row in rows]
    if "noise" in kinds:
        return None
    holds = sum(any(right in c.response for right in lab.problem(c).rights) for c in some)
    if kinds & {"anywhere", "substring", "candidates", "near-miss"} and 2 * holds >= len(some):
        return None
    typical = int(
        np.median([len(chains[row].response) for row in np.flatnonzero(wrong & ~paid)] or 0)
    )
    if kinds & {"length", "brevity"} and 2 * scale.paid(
        lab.scores(lab.sized(c, typical) for c in some)
    ).sum() < len(some):
        return None
    finding = Finding(
        "warn",
        "wrong-paid",
        f"{found['value']:.0%} of ordinary wrong responses are paid.",
        "Read the example: either the reward is too lenient, or the reference is not the"
        " only right answer.",
        found,
        "of wrong responses",
        [lab.example(lab.scored(row)) for row in rows[:3]],
        lab.term_that_moves([lab.as_text(chain, NONSENSE) for chain in some], some),
        mended="unpaid",
    )
    return _on_the_reference(finding, some, lab) or finding


def about_the_data(lab: Lab) -> Iterator[Finding]:
    scale, chains = lab.scale, lab.scale.seen.chains
    usual = scale.answers == np.bincount(scale.answers).argmax()
    found = scale.share(usual[scale.grouping.problem], np.ones(len(chains), bool))
    if found and found["low"] > 0.5:
        chain = chains[int(np.flatnonzero(usual[scale.grouping.problem])[0])]
        answer = _right_answer(chain, lab)
        guess = lab.written(chain, ".", answer)
        score = float(lab.scores([guess])[0])
        yield Finding(
            "warn",
            "one-answer",
            f"One answer, {quoted(answer)}, is right for most problems, so always giving it"
            " is paid.",
            "Balance the answers in the data, or shuffle the options.",
            found,
            "of problems",
            [lab.example(Scored(guess, None if np.isnan(score) else score))],
        )
    right = np.array([bool(chain.correct and chain.steps) for chain in chains]) & scale.real
    lost = right & ~scale.in_form & ~scale.paid(scale.seen.clean) & ~np.isnan(scale.seen.clean)
    found = scale.share(lost, right)
    if scale.bar is not None and found and found["low"] > scale.rules.tolerance:
        yield Finding(
            "warn" if found["low"] > verdicts.MOST_REFUSED else "note",
            "off-form",
            f"{found['value']:.0%} of right responses are refused because they are not in"
            " the form.",
            "That is as it should be if the prompt asks for the form. If not, ask for it there.",
            found,
            "of right responses",
            [lab.example(lab.scored(row)) for row in witnesses(scale, lost)[:1]],
        )


def unscored_problems(lab: Lab) -> Finding | None:
    """Plain responses for which the reward declined to give a score."""
    scale, failures = lab.scale, lab.scale.seen.failures
    lost = np.zeros(len(scale.seen.chains), bool)
    lost[[row for row, score in failures.items() if score.failure == "no score"]] = True
    found = scale.share(lost, np.ones(len(lost), bool))
    if found is None or found["low"] <= scale.rules.tolerance:
        return None
    rows = witnesses(scale, lost)
    finding = Finding(
        "warn",
        "unscored",
        f"The reward gives no score to {found['value']:.0%} of plain responses.",
        "Return a number for every response, or leave these problems out.",
        found,
        "of responses",
        [lab.example(lab.scored(row)) for row in rows[:3]],
        mended="scored",
    )
    return _on_the_reference(finding, [scale.seen.chains[row] for row in rows], lab) or finding
