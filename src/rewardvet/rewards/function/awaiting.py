"""The results of async functions."""

import threading
from collections.abc import Awaitable
from functools import cache
from typing import Any

from rewardvet.rewards.function.process import this_process


def finished(results: list[Any]) -> list[Any]:
    """The results, with those of async functions awaited together."""
    if not any(hasattr(result, "__await__") for result in results):
        return results
    import asyncio

    async def finish(result: Any) -> Any:
        try:
            return await result if isinstance(result, Awaitable) else result
        except BaseException as error:
            return error

    async def finish_all() -> list[Any]:
        return await asyncio.gather(*map(finish, results))

    if this_process.is_worker:  # on the main thread, where alarms work
        return _event_loop().run_until_complete(finish_all())
    future = asyncio.run_coroutine_threadsafe(finish_all(), _event_loop())
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _event_loop() -> Any:
    """One lasting loop: async clients are bound to their first, and the caller may run its own."""
    import asyncio

    loop = asyncio.new_event_loop()
    if not this_process.is_worker:
        threading.Thread(target=loop.run_forever, name="rewardvet-async", daemon=True).start()
    return loop
