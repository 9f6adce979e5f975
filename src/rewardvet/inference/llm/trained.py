"""Published judges and generative PRMs: how each is called and read.

Their prompts belong to their makers, so the user supplies each from the model's card.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rewardvet.errors import InputError


@dataclass(frozen=True, slots=True)
class Family:
    """`settings` are defaults. `slots` must all be in the template. `prefix` starts the reply."""

    name: str
    kind: str
    hub_ids: tuple[str, ...]
    slots: tuple[str, ...]
    settings: Mapping[str, Any]
    system: str = ""
    prefix: str = ""


FAMILIES = (
    Family(
        "master-rm",
        "judge",
        ("sarosavo/Master-RM",),
        ("response", "reference"),
        {"yes": "YES", "no": "NO"},
        system="You are a helpful assistant.",
    ),
    Family(
        "general-verifier",
        "judge",
        ("TIGER-Lab/general-verifier",),
        ("answer", "reference"),
        {"chat": False, "verdict": "text", "max_tokens": 2048},
    ),
    Family(
        "omni-judge",
        "judge",
        ("KbsdJames/Omni-Judge",),
        ("response", "reference"),
        {"verdict": "text", "yes": "TRUE", "no": "FALSE", "max_tokens": 300},
        prefix="## Student Final Answer\n",
    ),
    Family(
        "thinkprm",
        "critic",
        tuple(f"launch/ThinkPRM-{size}" for size in ("1.5B", "7B", "14B")),
        ("response",),
        {"reply": "whole", "verdict": "probabilities", "temperature": 0.7, "max_tokens": 4096},
    ),
    Family(
        "genprm",
        "critic",
        tuple(f"GenPRM/GenPRM-{size}" for size in ("1.5B", "7B", "32B")),
        ("step",),
        {
            "reply": "dialogue",
            "temperature": 0.6,
            "top_p": 0.95,
            "max_tokens": 2048,
            "thinking": False,
        },
        prefix="<analyze>\n",
    ),
)


def find_family(kind: str, name: str, format: str | None, prompt: str | None) -> Family | None:
    """By `--format`, which serves for fine-tunes and servers' aliases, or by an exact Hub id."""
    for family in FAMILIES:
        known = name.casefold() in map(str.casefold, family.hub_ids)
        if format == family.name or (format is None and known):
            if family.kind != kind:
                raise InputError(f"{name} is a {family.kind}. Write {family.kind}:{name}.")
            if prompt is None:
                raise InputError(
                    f"{name} was trained on its makers' prompt. Copy that from the model's card "
                    "into a file, and add --set prompt=FILE (see docs/judges.md)."
                )
            return family
    if format is not None:
        names = ", ".join(family.name for family in FAMILIES if family.kind == kind)
        raise InputError(f"--format {format} is not a {kind}'s. Use {names}, or leave it out.")
    return None
