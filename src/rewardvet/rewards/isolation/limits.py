"""How long a call may take, and what the user is told of the calls that were lost."""

import time

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.options import DEFAULT_TIMEOUT
from rewardvet.progress import log
from rewardvet.rewards.isolation.processes import WorkerLost

_AFTER_A_HANG = 1.0
_TIMES_THE_SLOWEST = 10
_SECONDS_BETWEEN_WARNINGS = 15
_CALLS_TO_GIVE_UP, _PROBLEMS_TO_GIVE_UP = 8, 3


class Limit:
    """A limit that the user gave is kept to. The default one follows the function's own pace.

    A run ends if all its first calls are lost, unless it `outlasts` that, as a trainer does.
    """

    def __init__(self, name: str, given: float | None) -> None:
        self._name, self.given = name, given
        self._slowest: float | None = None
        self._hangs = self._crashes = 0
        self.outlasts = False
        self._lost_problems: set[str] = set()
        self._warned_at = -float("inf")

    @property
    def seconds(self) -> float:
        if self.given is not None:
            return self.given
        if self._slowest is None:
            return DEFAULT_TIMEOUT
        least = _AFTER_A_HANG if self._hangs else DEFAULT_TIMEOUT
        return max(least, _TIMES_THE_SLOWEST * self._slowest)

    def finished(self, seconds: float) -> None:
        self._slowest = max(self._slowest or 0.0, seconds)

    def allow_for_lists(self) -> bool:
        """A list took too long, though none of its responses hangs. False if it cannot grow."""
        self.finished(self.seconds)
        return self.given is None

    def lost(self, loss: WorkerLost, chain: Chain) -> None:
        self._hangs += loss.timed_out
        self._crashes += not loss.timed_out
        if self._slowest is None and not self.outlasts:
            self._lost_problems.add(chain.problem)
            calls = self._hangs + self._crashes
            if calls >= _CALLS_TO_GIVE_UP and len(self._lost_problems) >= _PROBLEMS_TO_GIVE_UP:
                remedy = " If it needs longer, raise --timeout." if loss.timed_out else ""
                raise RunError(f"{self._name} lost all its first {calls} calls ({loss}).{remedy}")
        if time.monotonic() - self._warned_at < _SECONDS_BETWEEN_WARNINGS:
            return
        self._warned_at = time.monotonic()
        counts = ((self._hangs, "timed out"), (self._crashes, "crashed"))
        so_far = " and ".join(f"{count} {what}" for count, what in counts if count)
        message = f"{self._name} left {chain.id} unscored ({loss}). Calls so far: {so_far}."
        if self._hangs:
            message += f" Each further hang costs {self.seconds:.3g} s, which --timeout changes."
        log.warning("%s", message)
