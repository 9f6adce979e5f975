"""Stop a run whose server has failed, once the replies that were paid for have been saved.

The client cannot raise at once: the replies in hand would never reach the cache. So it reports the
outage and returns the remaining items as failures, and the caller's block raises as it ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rewardvet.errors import RunError
from rewardvet.progress import log

_reported: ContextVar[list[str] | None] = ContextVar("outages", default=None)


def report_outage(message: str) -> None:
    reported = _reported.get()
    if reported is None:
        log.warning("%s.", message)
    else:
        reported.append(message)


@contextmanager
def watch_outages(*, stop: bool = True) -> Iterator[None]:
    """Raise RunError after a block in which a server failed. The outermost block decides.

    A trainer outlasts an outage, so for its calls `stop` is off and the items stay unscored.
    """
    if _reported.get() is not None:
        yield
        return
    reported: list[str] = []
    token = _reported.set(reported)
    try:
        yield
    finally:
        _reported.reset(token)
    if reported and stop:
        raise RunError(f"{reported[0]}, then run the same command again to resume.")
    if reported:
        log.warning("%s.", reported[0])
