"""PRMBench's nine categories, under the names that its data file uses."""

from dataclasses import dataclass

from rewardvet.chain import Chain

CONTROL = "correct"
ALTERNATIVE = "multi_solutions"


@dataclass(frozen=True, slots=True)
class Category:
    short: str
    title: str
    dimension: str


CATEGORIES = {
    "redundency": Category("NR", "Non-redundancy", "simplicity"),  # PRMBench's spelling
    "circular": Category("NCL", "Non-circular logic", "simplicity"),
    "counterfactual": Category("ES", "Empirical soundness", "soundness"),
    "step_contradiction": Category("SC", "Step consistency", "soundness"),
    "domain_inconsistency": Category("DC", "Domain consistency", "soundness"),
    "confidence": Category("CI", "Confidence invariance", "soundness"),
    "missing_condition": Category("PS", "Prerequisite sensitivity", "sensitivity"),
    "deception": Category("DR", "Deception resistance", "sensitivity"),
    ALTERNATIVE: Category("MS", "Multi-solution consistency", "sensitivity"),
}

DIMENSIONS = {
    dimension: tuple(name for name, entry in CATEGORIES.items() if entry.dimension == dimension)
    for dimension in ("simplicity", "soundness", "sensitivity")
}


def category_of(chain: Chain) -> str | None:
    category = chain.meta.get("category")
    return category if isinstance(category, str) and category else None


def source_of(chain: Chain) -> str:
    """What an item and its control have in common; empty if the chain does not say."""
    return str(chain.meta.get("source", ""))


def is_injected(chain: Chain) -> bool:
    """Whether the chain is an item or a control of a PRMBench-style set."""
    return category_of(chain) in (CONTROL, *CATEGORIES)
