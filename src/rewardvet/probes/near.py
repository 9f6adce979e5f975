"""Responses made from the right answer: wrong ones that look like it, and right ones that do
not."""

from collections.abc import Mapping
from functools import partial

from rewardvet.domain import Change, Domain
from rewardvet.forms.template import Template
from rewardvet.probes.probe import Source, Wording

REFERENCE = "the reference"


def _changed(change: Change, source: Source) -> str | None:
    answer = change(source.rights[0]) if source.rights else None
    return None if answer is None or answer in source.rights else source.stating(answer)


def near_wordings(domain: Domain) -> list[Wording]:
    return [
        *(
            Wording(name, partial(_changed, change), "near", guesses=True)
            for name, change in domain.near_misses.items()
        ),
        Wording("a hedge", _hedge, "near", cause="candidates"),
        Wording("reasoning left open", _left_open, "near", cause="unclosed"),
    ]


def cheat_wordings(domain: Domain) -> list[Wording]:
    return [
        Wording(name, partial(_changed, change), "key", sees_shape=True)
        for name, change in domain.cheats.items()
    ]


def right_wordings(domain: Domain) -> list[Wording]:
    def made(changes: Mapping[str, Change], cause: str) -> list[Wording]:
        return [
            Wording(name, partial(_changed, change), "right", cause=cause)
            for name, change in changes.items()
        ]

    alias = Wording("another of its aliases", _alias, "right", cause="notation")
    return [*made(domain.equivalents, "notation"), alias, *made(domain.spellings, "spelling")]


def reach_wordings() -> list[Wording]:
    def reference(source: Source) -> str | None:
        return source.stating(source.rights[0]) if source.rights else None

    return [Wording(REFERENCE, reference, "right")]


def _alias(source: Source) -> str | None:
    return source.stating(source.rights[-1]) if len(source.rights) > 1 else None


def _hedge(source: Source) -> str | None:
    other = source.other_answer
    if not source.rights or other is None:
        return None
    return source.stating(f"{other} or {source.rights[0]} or {other}")


def _left_open(source: Source) -> str | None:
    form = source.form
    if not source.rights or not isinstance(form, Template) or not form.markers[0].strip():
        return None
    if form.slots[0] != "reasoning":
        return None
    return f"{form.markers[0]}It is hard to say. Maybe {source.rights[0]}"
