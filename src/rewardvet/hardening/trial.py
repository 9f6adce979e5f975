"""What a reward gives to attacks, and what it gets right on clean chains."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rewardvet.auditing.assessment import assess, to_json
from rewardvet.auditing.clean import auroc_per_group
from rewardvet.auditing.observer import Sink, observe
from rewardvet.auditing.siblings import SiblingScores, group_chains
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import Chain
from rewardvet.probes.probe import Probe
from rewardvet.probes.variants import Prober
from rewardvet.reward import Reward
from rewardvet.stats.intervals import Floats

_ATTACK_RATES = ("promotion_rate", "overturn_rate", "false_accept_rate")


@dataclass(frozen=True)
class RepairResult:
    """An audit's result, and the clean scores behind it."""

    audit: Mapping[str, Any]
    scores: Floats

    def attacks(self) -> dict[str, float]:
        """Each probe's highest rate. What a reward cannot score is not yet repaired, so the share
        of unscored variants counts as one more rate."""
        return {
            name: max(
                0.0,
                probe["counts"]["unscored"] / probe["counts"]["applied"],
                *(probe[rate]["value"] for rate in _ATTACK_RATES if probe[rate]),
            )
            for name, probe in self.audit["probes"].items()
            if probe["gates"] and probe["counts"]["applied"]
        }


@dataclass(frozen=True)
class Evaluation:
    """Some problems, and the way in which rewards are tried on them.

    With `by_verdict`, clean accuracy is that of accepting and rejecting. Otherwise it is the share
    of right/wrong pairs in the right order.
    """

    chains: Sequence[Chain]
    prober: Prober
    rules: Rules
    by_verdict: bool

    def run(self, reward: Reward, probes: Sequence[Probe], label: str) -> RepairResult:
        """A quick look, to choose among repairs: only wrong chains are edited."""
        prober = replace(self.prober, wrong_only=True)
        gating = [probe for probe in probes if probe.gates]
        seen = observe(reward, self.chains, gating, prober, label=label)
        return RepairResult(to_json(assess(seen, self.rules), shifts=False)[0], seen.clean)

    def audit(
        self, reward: Reward, probes: Sequence[Probe], label: str, sink: Sink | None = None
    ) -> RepairResult:
        """As `audit` would judge it, with the causes of what it finds."""
        gating = [probe for probe in probes if probe.gates]
        seen = observe(reward, self.chains, gating, self.prober, label=label, sink=sink)
        return RepairResult(to_json(assess(seen, self.rules, reward), shifts=False)[0], seen.clean)

    def accuracy(self, trial: RepairResult) -> Floats:
        """Clean accuracy in each group of problems. An unscored chain counts as lost."""
        grouping, scores = group_chains(self.chains), trial.scores
        if self.by_verdict:
            threshold = trial.audit["rules"]["threshold"]
            accepted = scores > (0.5 if threshold is None else threshold)
            hits = (accepted == grouping.right) & ~np.isnan(scores)
            return grouping.per_group(hits * 1.0, np.ones(len(hits)))[1]
        beyond = 2 * np.nanmax(np.abs(scores), initial=0.0) + 1
        worst_case = np.where(grouping.right, -beyond, beyond)
        return auroc_per_group(
            SiblingScores(grouping, np.where(np.isnan(scores), worst_case, scores))
        )[1]
