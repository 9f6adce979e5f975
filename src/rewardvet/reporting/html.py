"""A page as one HTML file that needs no network and runs no script."""

import difflib
import re

import jinja2
from markupsafe import Markup

from rewardvet.reporting.interval_axis import axis_of
from rewardvet.reporting.page import Histogram, LinePlot, Page
from rewardvet.reporting.text import inert
from rewardvet.version import __version__


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rewardvet.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: inert(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        page=page,
        version=__version__,
        kind=lambda block: type(block).__name__,
        svg=_svg,
        axis_of=axis_of,
        word_diff=_word_diff,
    )


def _svg(plot: LinePlot | Histogram) -> Markup:
    from rewardvet.reporting.plots import svg  # matplotlib is slow to import

    return Markup(svg(plot))  # matplotlib has escaped the labels


def _word_diff(old: str, new: str) -> list[tuple[str, str]]:
    """Runs of text, each with the tag that marks it: span, del or ins."""
    before, after = re.findall(r"\s+|\S+", old), re.findall(r"\s+|\S+", new)
    runs = []
    for change, i, j, k, m in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if change != "equal":
            runs.append(("del", "".join(before[i:j])))
        runs.append(("span" if change == "equal" else "ins", "".join(after[k:m])))
    return [(tag, text) for tag, text in runs if text]
