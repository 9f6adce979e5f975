"""A form is how a response is laid out: where its reasoning and its answer stand."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable


@dataclass(frozen=True, slots=True)
class Parts:
    """A response taken apart.

    `frame` is a form that puts parts back with this very response's spacing and other text.
    """

    reasoning: str
    answer: str
    frame: "Form | None" = None


@runtime_checkable
class Form(Protocol):
    @property
    def template(self) -> str:
        """The form as it is shown to people, with {reasoning} and {answer} for the parts."""
        ...

    def parse(self, response: str) -> Parts | None:
        """None if the response is not in this form."""
        ...

    def render(self, reasoning: str, answer: str) -> str: ...


class JsonValue(str):
    """An answer that a JSON form writes as it is, without quotes: null, NaN or a list."""
