"""What is audited: a reward, and the data as that reward needs it to be read."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rewardvet.auditing.fields import field_of
from rewardvet.auditing.observer import are_functions, as_sent, batches
from rewardvet.auditing.preparing import Material, check_references, check_scores, is_open_ended
from rewardvet.auditing.settling import HOPELESS
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import Chain
from rewardvet.corpus.dataset import Dataset
from rewardvet.domain import Domain
from rewardvet.domains.loading import generated, grade_dataset, load_data
from rewardvet.options import DataOptions
from rewardvet.probes.probe import Probe
from rewardvet.probes.variants import distinct_variants
from rewardvet.reward import Reward
from rewardvet.rewards.cost import estimate_cost
from rewardvet.rewards.inspection import own_problems
from rewardvet.rewards.scoring import piece_size

Data = str | Path | Iterable[Chain | Mapping[str, Any]]

FULL_PROBLEMS = 200  # of an audit with no DATA and no limit: enough for a verdict
MOST_PROBLEMS = 1000  # of DATA, unless --limit says more
# With no DATA and no limit, a model that is to score everything gets what a laptop can afford.
_QUICK_PROBLEMS, _QUICK_SIBLINGS = 16, 2


@dataclass(frozen=True)
class Subject:
    """If `sampled`, the problems come in the order of a seeded draw, and a file's are capped."""

    reward: Reward
    dataset: Dataset
    reading: DataOptions
    rules: Rules
    sampled: bool

    @staticmethod
    def of(
        reward: Reward, data: Data | None, options: DataOptions, rules: Rules, *, sampled: bool
    ) -> "Subject":
        is_file = data is not None and not (isinstance(data, str) and data.startswith("generated"))
        limit = options.limit or (MOST_PROBLEMS if sampled and is_file else None)
        reading = dataclasses.replace(options, limit=limit, form=options.form or reward.info.form)
        dataset = _dataset(data, reading, reward, rules)
        if data is not None:
            check_references(dataset, reward)
        return Subject(reward, dataset, reading, rules, sampled)

    @property
    def domain(self) -> Domain:
        return self.dataset.oracle.domain

    @cached_property
    def preview(self) -> Material:
        """The material as far as it can be known without calling the reward."""
        return self._material(self.reward, ask=False)

    def material(self, through: Reward) -> Material:
        """In the form that the reward pays. `through` is the reward, or a count of its calls."""
        material = self._material(through, ask=True)
        check_scores(through, material)
        return material

    def _material(self, reward: Reward, *, ask: bool) -> Material:
        return field_of(self.domain).material(
            self.dataset, reward, self.reading, ask=ask, sampled=self.sampled
        )

    def cost(self, probes: Sequence[Probe]) -> dict[str, Any]:
        """Of a pass, which takes every wording on enough problems. A fail takes fewer."""
        reward, material, rules = self.reward, self.preview, self.rules
        probes = as_sent(probes, material.prober, reward.info)
        has_no_better = material.prober.oracle.domain.is_relative and not any(
            chain.correct for each in material.groups for chain in each
        )
        most = HOPELESS if has_no_better else rules.problems_to_pass
        problems = material.problems(most if rules.anytime else None)
        total: dict[str, Any] = {}
        for some, attempts in batches(
            [(each, probes) for each in problems], partial(piece_size, reward)
        ):
            sources = [chain for problem in some for chain in problem.siblings]
            for key, amount in estimate_cost(
                reward, [*sources, *distinct_variants(attempts)]
            ).items():
                so_far = total.get(key, 0)
                total[key] = None if amount is None or so_far is None else so_far + amount
        note = "That is about what a pass takes, and a fail takes less. " * rules.anytime
        return total | {
            "calls": total["items"],
            "note": f"{note}Finding the form and the causes adds some calls.",
        }


def _dataset(data: Data | None, options: DataOptions, reward: Reward, rules: Rules) -> Dataset:
    if data is not None:
        dataset = load_data(data, options, lazily=rules.anytime)
        if options.domain is None and is_open_ended(dataset, reward):
            return grade_dataset(dataset, dataclasses.replace(options, domain="open"))
        return dataset
    if problems := own_problems(reward, options.limit or FULL_PROBLEMS, options.seed):
        return dataclasses.replace(load_data(problems, options), name="the task's own data")
    if options.limit is not None or are_functions(reward):
        return load_data(None, dataclasses.replace(options, limit=options.limit or FULL_PROBLEMS))
    count = FULL_PROBLEMS if rules.anytime else _QUICK_PROBLEMS
    return generated("generated", dataclasses.replace(options, limit=count), _QUICK_SIBLINGS)
