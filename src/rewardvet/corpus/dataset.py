"""The chains of one DATA argument, with a record of how they were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rewardvet.chain import Chain, by_problem
from rewardvet.domain import Domain, Oracle


@dataclass(frozen=True, slots=True)
class Dataset:
    """`warnings` counts quirks and skipped rows in all the rows, whatever the limit kept.

    `settled` holds the ids of the chains that the grader leaves alone, because the file gives
    their verdict or they have no response. `columns` maps a chain's field to the file's name for
    it, and `unused` names the file's other fields. `skipped` describes the first bad rows.
    `oracle` is what graded the chains.
    """

    chains: tuple[Chain, ...]
    name: str
    layout: str
    generated: bool = False
    warnings: Mapping[str, int] = field(default_factory=dict)
    rows: int = 0
    settled: frozenset[str] = frozenset()
    columns: Mapping[str, str] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    oracle: Oracle = field(default_factory=lambda: Oracle(Domain()))

    def summary(self) -> dict[str, Any]:
        """Counts for a manifest or a report. Mixed problems have right and wrong siblings."""
        chains = self.chains
        verdicts = [{c.correct for c in group} - {None} for group in by_problem(chains).values()]
        return {
            "name": self.name,
            "layout": self.layout,
            "generated": self.generated,
            "rows": self.rows,
            "chains": len(chains),
            "problems": len(verdicts),
            "groups": len({chain.group for chain in chains}),
            "steps": sum(len(chain.steps) for chain in chains),
            "right": sum(chain.correct is True for chain in chains),
            "wrong": sum(chain.correct is False for chain in chains),
            "undecided": sum(chain.correct is None for chain in chains),
            "bare": sum(chain.correct is None and not chain.steps for chain in chains),
            "empty": sum(chain.correct is not None and not chain.steps for chain in chains),
            "mixed_problems": verdicts.count({True, False}),
            "all_right_problems": verdicts.count({True}),
            "all_wrong_problems": verdicts.count({False}),
            "with_reference": sum(chain.reference is not None for chain in chains),
            "with_step_labels": sum(chain.step_labels is not None for chain in chains),
            "warnings": dict(self.warnings),
        }
