"""Line plots and histograms as inline SVG whose colours follow the page's light or dark theme."""

import io
import re
import warnings

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from rewardvet.reporting.page import Histogram, LinePlot
from rewardvet.reporting.text import inert, shortened

# Drawn in stand-in colours, which are then swapped for the style sheet's variables.
_NAMES = ["ink", "quiet", "rule", *(f"series{n}" for n in range(8))]
_COLOURS = {name: f"#0102{number:02x}" for number, name in enumerate(_NAMES)}
_STAND_IN = re.compile(r"(fill|stroke): #0102([0-9a-f]{2})")
_INCHES = (4.6, 3.3)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "rewardvet",
    "text.parse_math": False,
    "font.size": 9,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": mpl.cycler(color=[_COLOURS[f"series{n}"] for n in range(8)]),
    "axes.edgecolor": _COLOURS["rule"],
    "grid.color": _COLOURS["rule"],
    "text.color": _COLOURS["ink"],
    "axes.labelcolor": _COLOURS["quiet"],
    "xtick.color": _COLOURS["quiet"],
    "ytick.color": _COLOURS["quiet"],
}


def svg(plot: LinePlot | Histogram) -> str:
    buffer = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text with its own fonts, and squeezed labels are no error.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(figsize=_INCHES, layout="constrained")
        axes = figure.add_subplot()
        match plot:
            case LinePlot():
                _lines(axes, plot)
            case Histogram():
                _histogram(axes, plot)
        axes.set_xlabel(inert(plot.x_label))
        if labelled := len(axes.get_legend_handles_labels()[1]):
            figure.legend(loc="outside upper left", ncols=min(labelled, 2 if labelled < 7 else 3))
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", transparent=True, metadata=no_metadata)
    markup = buffer.getvalue()
    markup = markup[markup.index("<svg") :]
    return _STAND_IN.sub(lambda match: f"{match[1]}: var(--{_NAMES[int(match[2], 16)]})", markup)


def _label(text: str) -> str:
    return shortened(inert(" ".join(text.split())), 32)


def _lines(axes: Axes, plot: LinePlot) -> None:
    for line in plot.lines:
        marker = "" if len(line.x) > 1 and (line.dashed or len(line.x) > 24) else "o"
        style = marker + ("--" if line.dashed else "-")
        (drawn,) = axes.plot(line.x, line.y, style, label=_label(line.label), markersize=4)
        if line.low is not None and line.high is not None:
            axes.fill_between(
                line.x, line.low, line.high, color=drawn.get_color(), alpha=0.15, lw=0
            )
    if plot.diagonal:
        axes.plot([0, 1], [0, 1], ":", color=_COLOURS["quiet"], linewidth=1)
    if plot.log_x:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_ylabel(inert(plot.y_label))
    axes.grid()


def _histogram(axes: Axes, plot: Histogram) -> None:
    for label, counts in plot.counts.items():
        axes.stairs(counts, plot.edges, label=_label(label), fill=True, alpha=0.5)
    axes.set_ylabel("count")
    axes.grid(axis="y")
