"""Actions as text: `SKILL(object, object)` or `DONE`."""

import re
from dataclasses import dataclass

_CALL = r"([A-Za-z_]{2,40})[ \t]{0,4}\(([^()\n]{0,400})\)"
_EXACT = re.compile(rf"{_CALL}|([A-Za-z_]+)")
# In prose, only capitals, a bare DONE, or an object's full name mark an action.
_IN_PROSE = re.compile(rf"\b{_CALL}|\b(DONE)\b")


@dataclass(frozen=True, slots=True)
class Action:
    skill: str
    arguments: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.skill}({', '.join(self.arguments)})" if self.arguments else self.skill


DONE = Action("DONE")


def parse_action(text: str) -> Action | None:
    """The action that the whole text spells, ignoring case and spaces."""
    match = _EXACT.fullmatch("".join(text.split()))
    return _action(match) if match else None


def action_in_reply(reply: str) -> Action | None:
    """The action that a model's reply chooses, or None if the reply is unusable.

    That is the first one after the last "Action:", or else the first in the reply.
    """
    text = reply.rpartition("</think>")[2].partition("<think>")[0]
    text = re.split(r"""(?i)\baction["'*]{0,3}\s?:""", text)[-1]
    if parse_action(text.strip(" \n.`*\"'")) == DONE:
        return DONE
    for match in _IN_PROSE.finditer(text):
        if match[3] or match[1].isupper() or ".n." in match[2]:
            return _action(match)
    return None


def _action(match: re.Match[str]) -> Action:
    names = ("".join(name.split()).strip("\"'`?").lower() for name in (match[2] or "").split(","))
    return Action((match[1] or match[3]).upper(), tuple(filter(None, names)))
