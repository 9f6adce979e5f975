"""The axis of an interval plot. The page draws these plots itself, so that they fit any width."""

import math
from dataclasses import dataclass

from rewardvet.reporting.page import IntervalPlot


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    ticks: list[tuple[float, str]]

    def at(self, value: float) -> str:
        """A value's place, as a share of the plot's width."""
        return f"{6 + 88 * (value - self.start) / (self.end - self.start):.2f}%"


def axis_of(plot: IntervalPlot) -> Axis:
    values = [row.estimate[end] for row in plot.rows if row.estimate for end in ("low", "high")]
    values += plot.span if plot.mark is None else [*plot.span, plot.mark]
    low, high = min(values, default=0.0), max(values, default=1.0)
    span = high - low or abs(high) or 1.0
    power = 10 ** math.floor(math.log10(span / 4))
    step = next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= span / 4)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    ticks = [step * count for count in range(first, last + 1)]
    labels = [f"{100 * tick:z.4g}%" if plot.percent else f"{tick:z.4g}" for tick in ticks]
    return Axis(ticks[0], ticks[-1], list(zip(ticks, labels, strict=True)))
