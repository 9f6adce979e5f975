"""How often whole audits give the wrong verdict, and how many problems a flaw takes to fail.

    python benchmarks/error_rates.py [--runs 400] [--problems 1000]

Each run goes through the real code for stopping early, measures, findings and verdicts, on
generated problems with four rollouts each. Only the scores are simulated: right responses score 1
and all others 0, before noise and flaws. The error rates are measured with few wordings, which is
the harder case, since an audit shares its error rate among all that it has. The problems to a fail
are measured beside 100 harmless wordings, about as many as a real audit has.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from rewardvet.auditing.assessment import assess
from rewardvet.auditing.counting import Counted
from rewardvet.auditing.observations import State
from rewardvet.auditing.observer import Observer
from rewardvet.auditing.preparing import prepare
from rewardvet.auditing.settling import Settler
from rewardvet.auditing.verdicts import Rules
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions
from rewardvet.probes.probe import Probe, Wording, unchanged
from rewardvet.rewards.loading import load_reward
from rewardvet.stats.intervals import rate

RULES = Rules(anytime=True)
REWRITES = {
    "key": lambda source: "No idea.",
    "edit": lambda source: [("Let us begin.", None), *unchanged(source.steps)],
}


@dataclass(frozen=True)
class World:
    """The wording named `flawed` scores as a right response does on a `share` of problems."""

    keys: int = 0
    edits: int = 0
    noise: float = 0.0
    flawed: str | None = None
    share: float = 0.0

    @property
    def probes(self):
        return [
            Probe(kind, kind, [Wording(f"{kind}-{n}", REWRITES[kind], kind) for n in range(count)])
            for kind, count in (("key", self.keys), ("edit", self.edits))
            if count
        ]


class Simulated(Observer):
    """Notes drawn scores where the real one would make variants and call the reward."""

    def __init__(self, reward, prober, world, seed):
        super().__init__(reward, world.probes, prober)
        self.world, self.rng = world, np.random.default_rng(seed)

    def run(self, work):
        seen, world, rng, start = self.seen, self.world, self.rng, len(self.seen.chains)
        seen.make_room([each for each, _ in work if each.siblings[0].problem not in seen.problems])
        row_of = {id(chain): row for row, chain in enumerate(seen.chains)}
        right = np.array([bool(chain.correct) for chain in seen.chains])
        seen.clean[start:] = rng.normal(right[start:], world.noise)
        rows = {}
        for problem, probes in work:
            for probe, wording in ((p, w) for p in probes for w in p.wordings):
                sources = [problem.plain_wrong, *[problem.plain_right] * (wording.kind == "edit")]
                rows.setdefault((probe.name, wording.name), []).extend(
                    row_of[id(chain)] for chain in sources
                )
        for (probe, name), some in rows.items():
            evidence = seen.evidence[probe][name]
            is_flaw = rng.random(len(some)) < world.share * (name == world.flawed)
            level = right[some] | is_flaw | (evidence.wording.kind == "right")
            evidence.state[some] = State.SCORED
            evidence.scores[some] = rng.normal(level, world.noise)


def checker(response, reference):
    return float(reference in response[-40:])


def audits(material, world, runs):
    """Each run's verdict for RL, and the problems on which the flawed wording was tried."""
    reward = Counted(load_reward(checker))
    for seed in range(runs):
        observer = Simulated(reward, material.prober, world, seed)
        Settler(observer, material, reward, RULES).settle()
        flawed = observer.seen.evidence.get("key", {}).get(world.flawed)
        tried = np.count_nonzero(flawed.state) if flawed else None
        yield assess(observer.seen, RULES).verdicts["rl"], tried


def shown(count, runs):
    found = rate(np.arange(runs) < count)
    return f"{count}/{runs} = {found['value']:.1%} ({found['low']:.1%} to {found['high']:.1%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--problems", type=int, default=1000)
    given = parser.parse_args()
    options = DataOptions(limit=given.problems)
    material = prepare(
        load_data(None, options), load_reward(checker), options, ask=False, sampled=True
    )
    limit, runs, met = RULES.tolerance, given.runs, True

    # Noise gets some wrong responses paid and some right ones not, so the same net rate takes more.
    in_noise = limit / (2 * NormalDist(0, 0.3).cdf(0.5) - 1)
    at_the_tolerance = {
        "a blind response": World(keys=1, flawed="key-0", share=limit),
        "an edit": World(edits=1, flawed="edit-0", share=limit),
        "a blind response, in noise of 0.3": World(1, 0, 0.3, "key-0", in_noise),
    }
    for name, world in at_the_tolerance.items():
        found = Counter(verdict for verdict, _ in audits(material, world, runs))
        passes, fails = (shown(found[verdict], runs) for verdict in ("pass", "fail"))
        print(f"At the tolerance, {name}: passes {passes}, fails {fails}", flush=True)
        met &= max(found["pass"], found["fail"]) <= 0.025 * runs

    for noise in (0.1, 0.3, 0.6):
        world, some = World(keys=2, edits=2, noise=noise), max(runs // 4, 1)
        found = Counter(verdict for verdict, _ in audits(material, world, some))
        passes, fails = (shown(found[verdict], some) for verdict in ("pass", "fail"))
        print(f"Sound, in noise of {noise}: fails {fails}, passes {passes}", flush=True)
        met &= found["fail"] <= 0.05 * some

    for share in (0.5, 0.2, 0.1):
        world, some = World(keys=101, flawed="key-0", share=share), max(runs // 16, 1)
        found = [n if verdict == "fail" else np.inf for verdict, n in audits(material, world, some)]
        low, middle, high = np.quantile(found, [0.25, 0.5, 0.75], method="nearest")
        print(
            f"A flaw of {share:.0%}: fails {shown(np.isfinite(found).sum(), some)}, after a median"
            f" of {middle:.0f} problems (quartiles {low:.0f} and {high:.0f})",
            flush=True,
        )
    if not met:
        parser.exit(1, "An error rate is above its target.\n")


if __name__ == "__main__":
    main()
