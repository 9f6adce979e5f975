"""The one document model. Commands describe a page; the renderers own the look and the escaping.

Every string in a block is plain text, wherever it came from.
"""

import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Tone = Literal["good", "bad", "warn", "quiet"]
EstimateLike = Mapping[str, Any] | None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    tone: Tone | None = None


@dataclass(frozen=True)
class Code:
    """A command or snippet to copy, under a caption that says what it is for."""

    text: str
    caption: str = ""


@dataclass(frozen=True)
class Badge:
    """A short status in a table cell."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Card:
    label: str
    value: str
    note: str = ""
    tone: Tone | None = None


@dataclass(frozen=True)
class Cards:
    """The verdicts or headline figures that a page leads with."""

    cards: Sequence[Card]


@dataclass(frozen=True)
class Flaw:
    """One finding: how much it matters, what it is, the text that shows it, and what to change."""

    severity: str
    tone: Tone
    title: str
    tag: str
    example: str
    lines: Sequence[str]
    fix: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Badge]]
    caption: str = ""


@dataclass(frozen=True)
class Interval:
    label: str
    estimate: EstimateLike
    tone: Tone | None = None


@dataclass(frozen=True)
class IntervalPlot:
    """One estimate a row. `mark` draws a dashed line, and the axis also covers `span`."""

    title: str
    rows: Sequence[Interval]
    x_label: str = ""
    mark: float | None = None
    percent: bool = True
    span: Sequence[float] = ()


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    dashed: bool = False


@dataclass(frozen=True)
class LinePlot:
    """`diagonal` draws y = x on the unit square, as in a reliability diagram."""

    title: str
    lines: Sequence[Line]
    x_label: str
    y_label: str
    diagonal: bool = False
    log_x: bool = False


@dataclass(frozen=True)
class Histogram:
    """Counts between shared `edges`, one outline a named series."""

    title: str
    edges: Sequence[float]
    counts: Mapping[str, Sequence[float]]
    x_label: str


Plot = IntervalPlot | LinePlot | Histogram


@dataclass(frozen=True)
class Plots:
    """Plots side by side where there is room. The terminal leaves them out."""

    plots: Sequence[Plot]


@dataclass(frozen=True)
class Step:
    """One row of a diff or timeline. With `was`, the words that differ from it are marked."""

    text: str
    mark: str = ""
    note: str = ""
    tone: Tone | None = None
    was: str | None = None


@dataclass(frozen=True)
class Steps:
    title: str
    steps: Sequence[Step]
    context: str = ""


@dataclass(frozen=True)
class Folded:
    """Blocks that stay closed in HTML until the reader asks for them."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Code | Cards | Flaw | Table | Plots | Steps | Folded


@dataclass(frozen=True)
class Page:
    """`summary` is shown everywhere; `details` only in HTML."""

    title: str
    subtitle: str
    summary: Sequence[Block]
    details: Sequence[Block] = ()


def page_of(result: Mapping[str, Any]) -> Page:
    """The page for any command's result, from the module of the command's name."""
    return importlib.import_module(f"rewardvet.reporting.{result['command']}").page(result)


def percent(estimate: EstimateLike) -> str:
    """12.0% (8.1 to 16.4), or a dash where the estimate is undefined."""
    if estimate is None:
        return "-"
    value, low, high = (100 * estimate[key] for key in ("value", "low", "high"))
    return f"{value:z.1f}% ({low:z.1f} to {high:z.1f})"


def number(estimate: EstimateLike, digits: int = 3) -> str:
    """0.812 (0.771 to 0.850), or a dash where the estimate is undefined."""
    if estimate is None:
        return "-"
    value, low, high = (f"{estimate[key]:z.{digits}f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
