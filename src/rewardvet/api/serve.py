"""Serve a reward over HTTP."""

from collections.abc import Sequence
from typing import Any

from rewardvet.api.common import Model, describe_reward, finish
from rewardvet.api.result import Result
from rewardvet.errors import InputError, require
from rewardvet.integrations import OpenRLHFReward
from rewardvet.options import DEFAULT_TIMEOUT
from rewardvet.progress import log
from rewardvet.rewards.layers import layers


class _Served(OpenRLHFReward):
    default_timeout = DEFAULT_TIMEOUT  # a hang holds up every client


def serve(
    model: Model,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    unscored: float | None = None,
    special: Sequence[str] = (),
    max_queue: int = 4096,
    max_bytes: int = 64 * 2**20,
    **options: Any,
) -> Result:
    """Serve until Ctrl-C or SIGTERM, and return the counts of what was served.

    `unscored` is the reward that /get_reward gives an item that cannot be scored. With None, such
    a request is answered with an error. The cache is off unless `cache=True`.
    """
    require("fastapi", extra="serve")
    require("uvicorn", extra="serve")
    from rewardvet.integrations.serving import running
    from rewardvet.integrations.serving.app import make_app
    from rewardvet.integrations.serving.batcher import Batcher

    if max_queue < 1 or max_bytes < 1:
        raise InputError("--max-queue and --max-bytes must be 1 or more.")
    given = {key: value for key, value in options.items() if value is not None}
    if given.get("split") == "auto":  # the default, which leaves the choice to the MODEL
        del given["split"]
    token = running.read_token()
    with running.bind(host, port, token) as listener:
        adapter = _Served(
            model, unscored="raise" if unscored is None else unscored, special=special, **given
        )
        # Weights load on first use. That should not be a trainer's request, which can time out.
        if any(layer.cost([]) is not None for layer in layers(adapter.reward)):
            adapter.score([adapter.chain("What is 2 + 2?", "2 + 2 = 4. The answer is 4.", "4")])
        batcher = Batcher(adapter.score, max_queue)
        app = make_app(adapter, batcher, token=token, max_bytes=max_bytes)
        url = running.url_of(listener)
        listener.listen(2048)
        log.info("Serving %s at %s (described at /docs). Ctrl-C stops it.", adapter.__name__, url)
        running.run(running.make_server(app), listener, batcher)
    values = {"model": describe_reward(adapter.reward.info), "url": url, "batches": batcher.batches}
    return finish("serve", values | app.state.counts)
