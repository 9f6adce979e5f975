"""Start or join Ray, and divide its machines among the replicas of a model."""

import logging
import math
import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from urllib.parse import urlsplit

from rewardvet.errors import InputError, RunError, require

_OBJECT_STORE_BYTES = 256 * 2**20  # only chains and scores pass through it
_CONNECT_SECONDS = 10
# A replica that asked for a whole machine would wait for ever on a cluster that others use too.
_MOST_CPUS_ON_A_CLUSTER = 8


@dataclass(frozen=True, slots=True)
class Placement:
    """How many replicas there are, and what each reserves."""

    replicas: int
    cpus: float
    gpus: float


def connect(address: str | None) -> ModuleType:
    """Ray, running: as the caller started it, on the cluster at `address`, or on this machine."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address is None:
        # Ray reads this on import. Without it, it listens on the machine's public interface.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = require("ray", extra="ray")
    if ray.is_initialized():
        return ray
    # Ray would copy the workers' output to stdout, which holds only the result.
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address is None:
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                _node_ip_address="127.0.0.1",
                object_store_memory=_OBJECT_STORE_BYTES,
                **quiet,
            )
        except Exception as error:
            raise RunError(f"Ray did not start ({_gist(error)}). Leave out --workers.") from error
        return ray
    try:
        _knock(address)
        ray.init(address=address, **quiet)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"--ray {address}: cannot join a cluster there ({_gist(error)}). "
            "Give its head's HOST:PORT, ray://HOST:PORT, or auto."
        ) from error
    return ray


def _knock(address: str) -> None:
    """Ray retries a dead address for minutes."""
    if address == "auto":
        return
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not parts.hostname or not parts.port:
        raise ValueError("it needs a host and a port")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _gist(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def place(
    nodes: Sequence[Mapping[str, float]],
    *,
    workers: int | None,
    device: str | None,
    has_weights: bool,
    own_machine: bool,
) -> Placement:
    """Divide the nodes' resources. By default there is a replica for each GPU; with no GPU, for
    each node, or for each CPU if the reward has no weights."""
    cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    gpus = [int(node["GPU"]) for node in nodes if node.get("GPU", 0) >= 1]
    if device == "cuda" and not gpus:
        raise InputError("--device cuda: Ray finds no GPU. Use --device cpu.")
    if gpus and (device in ("cuda", "auto") or (device is None and has_weights)):
        replicas = workers or sum(gpus)
        share = _share(gpus, replicas)
        return Placement(replicas, cpus=0, gpus=share if device == "auto" else min(share, 1))
    if not cpus:  # a head node alone, whose autoscaler adds machines when asked for them
        return Placement(workers or 1, cpus=1, gpus=0)
    replicas = workers or (len(cpus) if has_weights else sum(cpus))
    share = _share(cpus, replicas)
    if not has_weights:
        share = min(share, 1)
    return Placement(replicas, share if own_machine else min(share, _MOST_CPUS_ON_A_CLUSTER), 0)


def _share(units: Sequence[int], replicas: int) -> float:
    """The most that each replica can have, if none may span two nodes."""
    for share in range(max(units), 0, -1):
        if sum(each // share for each in units) >= replicas:
            return share
    # Ray counts resources in ten-thousandths.
    return math.floor(10_000 / math.ceil(replicas / sum(units))) / 10_000
