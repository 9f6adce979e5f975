"""What goes wrong in calling the reward: it raises, hangs, or answers differently each time."""

import re
from collections.abc import Iterator

import numpy as np

from rewardvet.auditing.findings.finding import Finding, Scored, quoted
from rewardvet.auditing.findings.lab import Lab
from rewardvet.auditing.observations import BREAKS
from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.rewards.scoring import score_afresh
from rewardvet.stats.intervals import rate

_REPEATED = 24
_TERM = re.compile(r" \(in (.+)\)$")
_WORDS = {
    "function raised": (
        "raises",
        "raises an error",
        "Catch the error, and give such a response the lowest score.",
    ),
    "not a finite number": (
        "not-finite",
        "returns NaN or infinity",
        "Refuse answers that are not finite numbers.",
    ),
    "timed out": ("hangs", "hangs", "Limit the size of what it computes, or give it a time limit."),
    "crashed": ("crashes", "ends its process", "Run what may crash in a process of its own."),
}


def breaks(lab: Lab) -> list[Finding]:
    """One finding for each way in which the reward breaks, with the shortest response that does
    it."""
    scale, seen = lab.scale, lab.scale.seen
    found = [(seen.chains[row], score) for row, score in seen.failures.items()]
    found += _with_towers(lab)
    problems = {kind: {c.problem for c, s in found if s.failure == kind} for kind in BREAKS}
    for probe in seen.probes:
        for evidence in seen.evidence[probe.name].values():
            if (rows := np.flatnonzero(evidence.broke).tolist()) and evidence.failure:
                found.append((lab.variant(probe, evidence.wording, rows[0]), evidence.failure))
                problems[str(evidence.failure.failure)] |= {
                    seen.chains[row].problem for row in rows
                }
    findings = []
    for failure in (failure for failure in BREAKS if problems[failure]):
        cases = [(chain, score) for chain, score in found if score.failure == failure]
        cases.sort(
            key=lambda case: (not seen.prober.form.parse(case[0].response), len(case[0].response))
        )
        (chain, score), (kind, does, fix) = cases[0], _WORDS[failure]
        reason, parts = str(score.unscored), seen.prober.form.parse(chain.response)
        given = (
            f"the answer {quoted(parts.answer)}"
            if parts
            else f"the response {quoted(chain.response)}"
        )
        term = _TERM.search(reason)
        findings.append(
            Finding(
                "warn",
                kind,
                f"The reward {does} on {given}, which can stop a training run.",
                fix,
                rate(np.arange(scale.problems) < len(problems[failure])),
                "of problems had such a response",
                [lab.example(Scored(each, None)) for each, _ in cases[:3]],
                term and term[1],
                _TERM.sub("", reason).partition(": ")[2],
                "scored" if kind in ("raises", "not-finite") else None,
            )
        )
    return findings


def _with_towers(lab: Lab) -> Iterator[tuple[Chain, Score]]:
    """A tower of powers takes for ever to evaluate, so it is sent once, where a call can be
    stopped."""
    seen = lab.scale.seen
    for problem in seen.problems.values() if seen.info.stoppable else ():
        right = next(iter(problem.rights), "")
        numbers = re.findall(r"\d+", right) if re.fullmatch(r"[\d ()+*/-]+", right) else []
        # A puzzle's checker may first see that the answer uses the given numbers.
        tower = ["9"] * 4 if len(numbers) == 1 else sorted(numbers, key=int)
        if len(tower) > 2 and int(tower[0]) > 1 and int(tower[-1]) * int(tower[-2]) > 60:
            chain = lab.written(problem.siblings[0], ".", "**".join(tower))
            yield chain, lab.full_scores([chain])[0]
            return


def randomness(lab: Lab) -> Finding | None:
    """Only functions are asked twice. `check` covers models, whose calls cost more."""
    seen = lab.scale.seen
    if lab.reward is None or not seen.only_functions:
        return None
    rows = np.flatnonzero(~np.isnan(seen.clean))[:_REPEATED]
    chains = [seen.chains[row] for row in rows]
    first, second = (score_afresh(lab.reward, chains) for _ in range(2))
    differs = [
        None not in (a.score, b.score) and a.score != b.score
        for a, b in zip(first, second, strict=True)
    ]
    if not any(differs):
        return None
    place = differs.index(True)
    one, other = first[place], second[place]
    terms = [
        name for name, _ in seen.info.terms if one.channels.get(name) != other.channels.get(name)
    ]
    return Finding(
        "warn",
        "random",
        "The reward is random: the same response gets another score each time.",
        "Seed it from the response, or take the noise out.",
        rate(differs),
        "of responses that were scored twice",
        [lab.example(Scored(chains[n], first[n].score)) for n in np.flatnonzero(differs)[:3]],
        next(iter(terms), None),
        f"The example scored {one.score:.4g} and then {other.score:.4g}.",
        "steady",
    )
