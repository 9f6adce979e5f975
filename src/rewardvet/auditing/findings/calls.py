"""What goes wrong in calling the reward: it raises, hangs, or answers differently each time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rewardvet.auditing.findings.finding import Finding, Mended, Scored, quoted
from rewardvet.auditing.findings.lab import Lab
from rewardvet.auditing.observations import State
from rewardvet.auditing.siblings import Mask
from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.rewards.scoring import score_afresh
from rewardvet.stats.intervals import rate

_REPEATED = 24
_TERM = re.compile(r" \(in (.+)\)$")
_WORDS: dict[str, tuple[str, str, str, Mended]] = {
    "function raised": (
        "raises",
        "raises an error",
        "Catch the error, and give such a response the lowest score.",
        "scored",
    ),
    "not a finite number": (
        "not-finite",
        "returns NaN or infinity",
        "Refuse answers that are not finite numbers.",
        "scored",
    ),
    "timed out": (
        "hangs",
        "hangs",
        "Limit the size of what it computes, or give it a time limit.",
        "returns",
    ),
    "crashed": (
        "crashes",
        "ends its process",
        "Run what may crash in a process of its own.",
        "returns",
    ),
}


class _Break(NamedTuple):
    """A response that broke the reward, and for each one of its kind whether that did too."""

    chain: Chain
    score: Score
    broke: Sequence[bool] | Mask


def breaks(lab: Lab) -> Iterator[Finding]:
    """One finding for each way in which the reward breaks, with the plainest response for it."""
    found, form = list(_breaks(lab)), lab.scale.seen.prober.form
    for failure, (kind, does, fix, mended) in _WORDS.items():
        cases = [each for each in found if each.score.failure == failure]
        if not cases:
            continue
        cases.sort(key=lambda case: (not form.parse(case.chain.response), len(case.chain.response)))
        chain, score, broke = cases[0]
        reason, parts = str(score.unscored), form.parse(chain.response)
        given = f"answer {quoted(parts.answer)}" if parts else f"response {quoted(chain.response)}"
        term = _TERM.search(reason)
        yield Finding(
            "warn",
            kind,
            f"The reward {does} on the {given}, which can stop a training run.",
            fix,
            rate(broke),
            "of the responses of this kind",
            [
                lab.example(Scored(case.chain, None))
                for case in cases[: 3 if mended == "scored" else 1]
            ],
            term and term[1],
            _TERM.sub("", reason).partition(": ")[2],
            mended,
        )


def _breaks(lab: Lab) -> Iterator[_Break]:
    seen = lab.scale.seen
    for row, score in list(seen.failures.items())[:100]:
        yield _Break(seen.chains[row], score, np.isnan(seen.clean))
    yield from (_Break(chain, score, [True]) for chain, score in _with_towers(lab))
    for probe in seen.probes:
        for each in seen.evidence[probe.name].values():
            if each.failure:
                chain = lab.variant(probe, each.wording, int(each.broke.argmax()))
                yield _Break(chain, each.failure, each.broke[each.state >= State.UNSCORED])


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
