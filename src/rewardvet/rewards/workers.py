"""A reward spread over Ray workers, each with its own replica of the model."""

import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rewardvet.chain import Chain, by_problem
from rewardvet.errors import InputError, RewardvetError, RunError
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.cluster import connect, place
from rewardvet.rewards.identity import portable
from rewardvet.rewards.layers import PIECE_SIZE, Layer, core, layers, reads_of
from rewardvet.rewards.scoring import afresh, score_afresh, score_once

_RETRIES = 3
# Workers idle while the last task of a call finishes, so a call should bring each of them several.
_TASKS_A_WORKER = 4
_SECONDS_BEFORE_WARNING = 60


def distribute(load: Callable[[], Reward], local: Reward, options: ModelOptions) -> Reward:
    """Score on the workers that `options` asks for. Ray starts when the first chain is scored.

    `load` is pickled, and called once in each worker. `local` is the same reward in this process,
    where it describes the model and scores nothing.
    """
    if options.workers is not None and options.workers < 1:
        raise InputError(f"--workers {options.workers}: give 1 or more.")
    if options.device not in (None, "auto", "cpu", "cuda"):
        raise InputError(
            f"--device {options.device}: Ray gives each worker its device. Use cpu, cuda or auto, "
            "and choose among GPUs with CUDA_VISIBLE_DEVICES."
        )
    return Distributed(load, local, options)


@dataclass(frozen=True, slots=True)
class _Model:
    """All that a worker needs. It goes with every task, so a restarted worker has lost nothing."""

    key: str
    load: Callable[[], Reward]
    info: RewardInfo
    has_weights: bool


@dataclass(frozen=True, slots=True)
class _Request:
    address: str | None
    workers: int | None
    device: str | None
    has_weights: bool


class Distributed(Layer):
    passes_on = elsewhere = True

    def __init__(self, load: Callable[[], Reward], local: Reward, options: ModelOptions) -> None:
        self.inner = local
        has_weights = not any(layer.runs_code for layer in layers(local))
        self._model = _Model(uuid.uuid4().hex, load, local.info, has_weights)
        self._request = _Request(options.ray, options.workers, options.device, has_weights)
        self._pool: _Pool | None = None

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    @property
    def replicas(self) -> int:
        """Without `--workers`, only a running cluster can tell."""
        return len(self._pool.workers) if self._pool else self._request.workers or 1

    @property
    def piece_size(self) -> int:
        """The chains that one call should bring."""
        return PIECE_SIZE * _TASKS_A_WORKER * self.replicas

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        if not chains:
            return []
        if self._pool is None:
            self._pool = _shared_pool(self._request)
            weakref.finalize(self, self._pool.unload, self._model.key).atexit = False
        chains = portable(chains, reads_of(self.inner))
        tasks = cut_tasks(chains, self.replicas)
        results = self._pool.run(self._model, tasks)
        found = {
            id(chain): score
            for task, scores in zip(tasks, results, strict=True)
            for chain, score in zip(task, scores, strict=True)
        }
        scores = [found[id(chain)] for chain in chains]
        core(self.inner).notice(scores)  # a function's results show whether it scores steps
        return scores


def cut_tasks(chains: Sequence[Chain], workers: int) -> list[list[Chain]]:
    """Runs of whole problems, since a problem's chains share their prefixes.

    They do not depend on which worker is free, so a task that is redone gives the same digits.
    """
    size = min(PIECE_SIZE, max(1, len(chains) // workers))
    tasks: list[list[Chain]] = []
    for siblings in by_problem(chains).values():
        if tasks and len(tasks[-1]) < size:
            tasks[-1] += siblings
        else:
            tasks.append(siblings)
    return tasks


class Worker:
    """Runs in a Ray actor."""

    def __init__(self) -> None:
        self._rewards: dict[str, Reward] = {}

    def ready(self) -> None:
        """Returns once Ray has found room for this worker."""

    def score(self, model: _Model, chains: list[Chain], fresh: bool = False) -> list[Score]:
        if model.key not in self._rewards:
            reward = model.load()
            # Scores are cached under the caller's fingerprint. A function's worker caches itself.
            if model.has_weights and reward.info.fingerprint != model.info.fingerprint:
                raise InputError(
                    f"{model.info.name} is not the same model on a worker as here. Give --dtype "
                    "and --revision, and keep the same files and versions on every machine."
                )
            self._rewards[model.key] = reward
        return (score_afresh if fresh else score_once)(self._rewards[model.key], chains)

    def unload(self, key: str) -> None:
        self._rewards.pop(key, None)


class _Pool:
    """Ray ends the workers when the last reward that uses them is dropped."""

    def __init__(self, request: _Request) -> None:
        self._ray = connect(request.address)
        self._lock = threading.Lock()
        self._placement = place(
            [node["Resources"] for node in self._ray.nodes() if node["Alive"]],
            workers=request.workers,
            device=request.device,
            has_weights=request.has_weights,
            own_machine=request.address is None,
        )
        actor = self._ray.remote(Worker).options(
            num_cpus=self._placement.cpus,
            num_gpus=self._placement.gpus,
            max_restarts=-1,
            max_task_retries=_RETRIES,
        )
        self.workers = [actor.remote() for _ in range(self._placement.replicas)]

    def run(self, model: _Model, tasks: Sequence[list[Chain]]) -> list[list[Score]]:
        """A worker gets its next task when it is free, and none until it has started."""
        waiting = deque(enumerate(tasks))
        results: dict[int, list[Score]] = {}
        with self._lock:
            running: dict[Any, tuple[Any, int | None]] = {
                worker.ready.remote(): (worker, None) for worker in self.workers
            }
            while len(results) < len(tasks):
                done, _ = self._ray.wait(list(running), timeout=_SECONDS_BEFORE_WARNING)
                if not done and all(index is None for _, index in running.values()):
                    self._say_waiting()
                for reference in done:
                    worker, index = running.pop(reference)
                    scores = self._fetch(reference, model, [] if index is None else tasks[index])
                    if index is not None:
                        results[index] = scores
                    if waiting:
                        index, chains = waiting.popleft()
                        running[worker.score.remote(model, chains, afresh.get())] = (worker, index)
        return [results[index] for index in range(len(tasks))]

    def unload(self, key: str) -> None:
        if self._ray.is_initialized():
            for worker in self.workers:
                worker.unload.remote(key)

    def _fetch(self, reference: Any, model: _Model, chains: list[Chain]) -> Any:
        errors = self._ray.exceptions
        try:
            return self._ray.get(reference)
        except errors.RayTaskError as error:
            if isinstance(error.cause, RewardvetError):
                raise error.cause from None
            problem = f"{type(error.cause).__name__}: {error.cause}".partition("\n")[0]
            raise RunError(
                f"{model.info.name} failed on a worker ({problem}). "
                "Run it without workers to see where."
            ) from error
        except errors.RayError as error:
            work = f"scoring {chains[0].id} and {len(chains) - 1} more" if chains else "starting"
            raise RunError(
                f"A worker kept dying while {work} ({type(error).__name__}). If memory is short, "
                "use fewer --workers; otherwise see the worker logs in Ray's session folder."
            ) from error

    def _say_waiting(self) -> None:
        log.warning(
            "Still waiting for Ray to find %g free CPUs and %g free GPUs for a worker.",
            self._placement.cpus,
            self._placement.gpus,
        )


# The members of an ensemble share their workers. Each would otherwise reserve every GPU.
_pools: weakref.WeakValueDictionary[_Request, _Pool] = weakref.WeakValueDictionary()
_pools_lock = threading.Lock()


def _shared_pool(request: _Request) -> _Pool:
    with _pools_lock:
        pool = _pools.get(request)
        if pool is None:
            pool = _pools[request] = _Pool(request)
        return pool
