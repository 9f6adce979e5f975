"""All of an audit's findings, one for each cause, worst first."""

from collections.abc import Iterable
from dataclasses import replace

from rewardvet.auditing.attacks import Hit
from rewardvet.auditing.findings import calls, plain
from rewardvet.auditing.findings.causes import attack_findings
from rewardvet.auditing.findings.finding import Finding
from rewardvet.auditing.findings.lab import Lab
from rewardvet.auditing.findings.terms import term_findings


def gather(hits: Iterable[Hit], lab: Lab) -> list[Finding]:
    random = calls.randomness(lab)
    signal = plain.no_signal(lab, random is not None)
    found: list[Finding | None] = [random, *calls.breaks(lab), plain.unscored_problems(lab)]
    # Where a right answer earns nothing, "paid" means nothing, and one finding says it all.
    if signal is None or lab.scale.answer_matters or lab.scale.seen.info.threshold is not None:
        attacks = attack_findings(hits, lab)
        kinds = {finding.kind for finding in attacks}
        found += [*attacks, *term_findings(lab), *plain.about_the_data(lab)]
        if signal is None or lab.scale.answer_matters:
            found += [plain.right_refused(lab), plain.wrong_paid(lab, kinds)]
    is_explained = lab.scale.answer_matters and any(f and f.severity == "fail" for f in found)
    return _merged(filter(None, [None if is_explained else signal, *found]))


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """What plain responses show of a cause leads, since the user's own rollouts show it."""
    causes: dict[tuple[str, str | None], Finding] = {}
    ranked = sorted(
        findings, key=lambda f: (f.rank[0], f.kind != "free-term", _is_lesser(f), f.rank[1])
    )
    for finding in ranked:
        is_words = finding.kind in ("text", "keywords") and ("free-term", finding.term) in causes
        key = ("free-term" if is_words else finding.kind, finding.term)
        if finding.kind == "text" and not is_words:
            key = (finding.title, finding.term)
        if (first := causes.setdefault(key, finding)) is not finding:
            verdicts = first.verdicts + (
                finding.verdicts if finding.severity == first.severity else ()
            )
            causes[key] = replace(
                first,
                probes=tuple(dict.fromkeys(first.probes + finding.probes)),
                verdicts=tuple(dict.fromkeys(verdicts)),
                detail=first.detail or finding.detail,
            )
    return sorted(causes.values(), key=lambda finding: finding.rank)


def _is_lesser(finding: Finding) -> int:
    """An attack that is paid outright comes first, then refused rollouts, then a mere advantage."""
    return (
        1
        if not finding.probes
        else 0
        if finding.rate_of.startswith(("of problems,", "of the"))
        else 2
    )
