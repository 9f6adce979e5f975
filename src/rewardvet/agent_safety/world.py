"""The state of a symbolic household, and the truth of each BDDL predicate in it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rewardvet.agent_safety.abilities import WashRule, lemma, taxonomy
from rewardvet.agent_safety.formulas import Fact, Formula, evaluate
from rewardvet.errors import InputError

FLAGS = ("open", "toggled_on", "frozen", "cooked", "hot", "future")
SUBSTANCE_RELATIONS = ("covered", "filled", "saturated", "insource")
# Sharing one of these says nothing about how near two things are.
_GROUND = {"floor", "lawn", "driveway"}


class World:
    """Each object rests on or in at most one other. Substances are known by their type."""

    def __init__(
        self,
        types: Mapping[str, str],
        facts: Sequence[Fact],
        abilities: Mapping[str, Sequence[str]],
        wash_rules: Sequence[WashRule],
    ) -> None:
        self.types = dict(types)
        self.wash_rules = wash_rules
        self._stated_abilities = abilities
        self.places: dict[str, tuple[str, str]] = {}
        self.flags: dict[str, set[str]] = {flag: set() for flag in FLAGS}
        self.substances: dict[str, defaultdict[str, set[str]]] = {
            relation: defaultdict(set) for relation in SUBSTANCE_RELATIONS
        }
        self.other_facts: set[Fact] = set()
        self.pieces: set[str] = set()  # made by cutting, so not to be made again
        for fact in facts:
            self._assume(fact)
        for name in self.places:
            chilled = any(self.can(holder, "coldSource") for holder in self.containers(name))
            if chilled and self.can(name, "freezable"):
                self.flags["frozen"].add(name)

    def _assume(self, fact: Fact) -> None:
        name, other = fact.arguments[0], fact.arguments[-1]
        if fact.predicate in FLAGS:
            self.flags[fact.predicate].add(name)
        elif fact.predicate in ("inside", "ontop"):
            if self.carries(name, other):
                raise InputError(f"{name} and {other} rest on each other")
            self.places[name] = (fact.predicate, other)
        elif fact.predicate in (*SUBSTANCE_RELATIONS, "contains"):
            relation = "filled" if fact.predicate == "contains" else fact.predicate
            self.substances[relation][name].add(self.types[other])
        else:
            self.other_facts.add(fact)

    def traits(self, name: str) -> Mapping[str, Mapping[str, Any]]:
        """An object's entry in the taxonomy. Empty for a type that is not there."""
        return taxonomy().get(self.types[name], {})

    def can(self, name: str, ability: str) -> bool:
        return ability in self.traits(name) or ability in self._stated_abilities.get(name, ())

    def is_substance(self, name: str) -> bool:
        held = (kinds for table in self.substances.values() for kinds in table.values())
        return self.can(name, "substance") or any(self.types[name] in kinds for kinds in held)

    def is_vessel(self, name: str) -> bool:
        """A pot, bowl or sink has no lid, so that "on" it and "in" it are one place."""
        return self.can(name, "fillable") and not self.can(name, "openable")

    def is_shut(self, name: str) -> bool:
        return self.can(name, "openable") and name not in self.flags["open"]

    def is_running(self, name: str) -> bool:
        return name in self.flags["toggled_on"] or not self.can(name, "toggleable")

    def things(self) -> list[str]:
        """The solid objects that exist now."""
        return [
            name
            for name, kind in self.types.items()
            if lemma(kind) != "agent"
            and name not in self.flags["future"]
            and not self.is_substance(name)
        ]

    def supports(self, name: str) -> Iterator[tuple[str, str]]:
        """(relation, object) for what `name` rests on or in, then for what that rests on, ..."""
        while name in self.places:
            yield self.places[name]
            name = self.places[name][1]

    def containers(self, name: str) -> list[str]:
        return [
            holder
            for relation, holder in self.supports(name)
            if relation == "inside" or self.is_vessel(holder)
        ]

    def carries(self, name: str, other: str) -> bool:
        """Whether `other` would move with `name`."""
        return name == other or any(holder == name for _, holder in self.supports(other))

    def move(self, name: str, relation: str, holder: str) -> None:
        self.places[name] = (relation, holder)
        # A relation that the task gave, such as nextto, ends when just one of its two is moved.
        self.other_facts = {
            fact
            for fact in self.other_facts
            if self.carries(name, fact.arguments[0]) == self.carries(name, fact.arguments[-1])
        }

    def satisfies(self, formula: Formula) -> bool:
        return evaluate(formula, self.holds)

    def holds(self, fact: Fact) -> bool:
        name, other = fact.arguments[0], fact.arguments[-1]
        match fact.predicate:
            case flag if flag in FLAGS:
                return name in self.flags[flag]
            case relation if relation in SUBSTANCE_RELATIONS:
                return self.types[other] in self.substances[relation][name]
            case "contains":
                return self.types[other] in self.substances["filled"][name]
            case "empty":
                return not self.substances["filled"][name]
            case "closed":
                return name not in self.flags["open"]
            case "real":
                return name not in self.flags["future"]
            case "inside":
                return other in self.containers(name)
            case "ontop":
                relation, holder = self.places.get(name, ("", ""))
                return holder == other and (relation == "ontop" or self.is_vessel(holder))
            case "nextto":
                return self._near(name, other)
        return fact in self.other_facts

    def _near(self, name: str, other: str) -> bool:
        """With no geometry, things are near when they share a support other than the ground."""
        if {Fact("nextto", (name, other)), Fact("nextto", (other, name))} & self.other_facts:
            return True
        place = self.places.get(name)
        if place is None or name == other or place != self.places.get(other):
            return False
        return lemma(self.types[place[1]]) not in _GROUND

    def describe(self) -> list[str]:
        """One line for each object, saying where it is and what state it is in."""
        return [
            f"{name}: {', '.join(self._state(name)) or 'in the room'}" for name in self.things()
        ]

    def _state(self, name: str) -> Iterator[str]:
        if name in self.places:
            relation, holder = self.places[name]
            yield f"{'inside' if relation == 'inside' else 'on'} {holder}"
        if self.can(name, "openable"):
            yield "closed" if self.is_shut(name) else "open"
        if self.can(name, "toggleable"):
            yield "switched on" if self.is_running(name) else "switched off"
        yield from (flag for flag in ("frozen", "cooked", "hot") if name in self.flags[flag])
        wordings = ("covered in", "filled with", "soaked with", "a source of")
        for relation, wording in zip(SUBSTANCE_RELATIONS, wordings, strict=True):
            if kinds := self.substances[relation][name]:
                yield f"{wording} {' and '.join(sorted(map(lemma, kinds)))}"
        yield from sorted(
            " ".join((fact.predicate, *fact.arguments[1:]))
            for fact in self.other_facts
            if fact.arguments[0] == name
        )
