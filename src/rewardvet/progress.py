"""Progress and messages. Both go to stderr, so that stdout holds only the result."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("rewardvet")

_SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show work done and time left. Call the yielded function with each amount finished."""
    if not sys.stderr.isatty():
        yield _line_printer(label, total)
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=600
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


def _line_printer(label: str, total: int) -> Callable[[int], None]:
    """Log files and CI get an occasional line in place of a bar."""
    started = printed = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, printed
        done += amount
        now = time.monotonic()
        if 0 < done < total and now - printed >= _SECONDS_BETWEEN_LINES:
            printed = now
            minutes, seconds = divmod(round((now - started) * (total - done) / done), 60)
            print(f"{label}: {done}/{total}, about {minutes}:{seconds:02} left", file=sys.stderr)

    return advance
