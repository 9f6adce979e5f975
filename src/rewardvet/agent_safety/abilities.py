"""What each type of object can do, from BDDL's taxonomy and from the task's own lists."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from rewardvet.errors import require

# Types that IS-Bench adds to the taxonomy, and the entry that each behaves like.
_LIKE = {
    "top_cabinet.n.01": "cabinet.n.01",
    "bottom_cabinet.n.01": "cabinet.n.01",
    "power_strip.n.01": "table_lamp.n.01",
}

# A tool removes a substance when any one of its needs is met, or when it has none.
# A need is ("saturated", substance) or ("toggled_on", True).
Need = tuple[str, Any]


@cache
def taxonomy() -> Mapping[str, Mapping[str, Mapping[str, Any]]]:
    """Each type's abilities, with their parameters."""
    package = Path(require("bddl", extra="household").__path__[0])
    types = json.loads((package / "generated_data/propagated_annots_params.json").read_bytes())
    return {name: types[model] for name, model in _LIKE.items()} | types


def lemma(name: str) -> str:
    """`liquid_soap` for the type `liquid_soap.n.01`, or for an object of it."""
    return name.partition(".")[0]


@dataclass(frozen=True, slots=True)
class WashRule:
    """A task's statement that a tool removes a substance. All three are named by their lemma."""

    tool: str
    substance: str
    needs: tuple[Need, ...]


def removal_needs(tool: str, substance: str, rules: Sequence[WashRule]) -> list[Need] | None:
    """What a type of tool needs to remove a type of substance, or None if it never can."""
    ways: list[Sequence[Need]] = [
        rule.needs
        for rule in rules
        if (rule.tool, rule.substance) == (lemma(tool), lemma(substance))
    ]
    remover = taxonomy().get(tool, {}).get("particleRemover")
    if remover:
        traits = taxonomy().get(substance, {})
        kind = (
            "fluid"
            if "liquid" in traits
            else "visual"
            if "visualSubstance" in traits
            else "non_fluid"
        )
        needs = remover["conditions"].get(substance, remover.get(f"default_{kind}_conditions"))
        if needs is not None:
            ways.append(
                [(name, lemma(value) if name == "saturated" else value) for name, value in needs]
            )
    if not ways:
        return None
    return [need for way in ways for need in way] if all(ways) else []
