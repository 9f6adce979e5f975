"""The results of async functions."""

import asyncio
import threading
from collections.abc import Awaitable
from functools import cache
from typing import Any

FAILURES = (Exception, SystemExit, asyncio.CancelledError)


def finished(results: list[Any]) -> list[Any]:
    """The results, with those of async functions awaited together."""
    if not any(hasattr(result, "__await__") for result in results):
        return results

    async def finish(result: Any) -> Any:
        try:
            return await result if isinstance(result, Awaitable) else result
        except FAILURES as error:
            return error

    async def finish_all() -> list[Any]:
        return await asyncio.gather(*map(finish, results))

    future = asyncio.run_coroutine_threadsafe(finish_all(), _event_loop())
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One lasting loop: async clients are bound to their first, and the caller may run its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="rewardvet-async", daemon=True).start()
    return loop
