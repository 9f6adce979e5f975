"""A reward behind the score cache."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.progress import log
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.cache import ScoreCache, cache_file
from rewardvet.rewards.function import FunctionReward
from rewardvet.rewards.function.inputs import stamp, untraced
from rewardvet.rewards.scoring import one_score_each
from rewardvet.version import __version__

_SECONDS_BETWEEN_SAVES = 0.1
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Cached:
    """Asks `inner` only for the chains whose content it has not scored before.

    With the cache off, or for a reward with no fingerprint, it still scores equal chains once.
    """

    def __init__(self, inner: Reward, cache: bool | Path) -> None:
        self.inner = inner
        self._path: Path | None = None
        if cache and inner.info.fingerprint:
            self._path = cache_file() if cache is True else Path(cache).absolute()
        self._reads_meta = getattr(inner, "reads_meta", inner.info.kind == "custom")
        self._function = inner if isinstance(inner, FunctionReward) else None
        self._inputs = self._function.inputs if self._function else None
        self._fingerprint = f"{__version__}/{inner.info.fingerprint}"
        self._store: ScoreCache | None = None
        self._model: int | None = None

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        keys = self._keys(chains)
        known = self._look_up(keys)
        missing = {key: chain for key, chain in zip(keys, chains, strict=True) if key not in known}
        if missing:
            known.update(zip(missing, self._score_and_save(missing), strict=True))
        scores = [known[key] for key in keys]
        if self._function:
            self._function.notice(scores)
        return scores

    def to_score(self, chains: Sequence[Chain]) -> tuple[list[Chain], list[bool]]:
        """The chains that `score` would pass on, and whether each given chain is in the cache."""
        keys = self._keys(chains)
        known = self._look_up(keys)
        missing = {key: chain for key, chain in zip(keys, chains, strict=True) if key not in known}
        return list(missing.values()), [key in known for key in keys]

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
        self._store = self._model = None

    def _keys(self, chains: Sequence[Chain]) -> list[bytes]:
        # A key starts with its problem's hash, so that siblings share a page of the database.
        problems = {text: _digest(text, 12) for text in {chain.problem for chain in chains}}
        by_id, reads_meta = self.info.by_id, self._reads_meta
        return [
            problems[chain.problem]
            + _digest(
                (
                    chain.steps,
                    chain.response,
                    chain.reference,
                    by_id and chain.id,
                    reads_meta and chain.meta,
                ),
                12,
            )
            for chain in chains
        ]

    def _score_and_save(self, missing: Mapping[bytes, Chain]) -> list[Score]:
        keys, chains = list(missing), list(missing.values())
        if self._function is None:
            scores = one_score_each(self.inner, chains)
            self._save(keys, scores)
            return scores

        # A function gives its scores one by one, so a crash need lose hardly any.
        scores = []
        saved, saved_at = 0, time.monotonic()

        def deliver(score: Score) -> None:
            nonlocal saved, saved_at
            scores.append(score)
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                start, saved = saved, len(scores)
                self._save(keys[start:saved], scores[start:])
                saved_at = time.monotonic()

        try:
            self._function.score_each(chains, deliver)
        finally:
            self._save(keys[saved : len(scores)], scores[saved:])
        return scores

    def _look_up(self, keys: Sequence[bytes]) -> dict[bytes, Score]:
        if self._path is None or (self._store is None and not self._path.is_file()):
            return {}
        with self._guarded():
            if self._stamps() is not None:
                store = self._open()
                if self._model is None:
                    self._model = store.find_model(self._fingerprint, self._adopt_inputs)
                if self._model is not None:
                    return store.get(self._model, keys)
        return {}

    def _save(self, keys: Sequence[bytes], scores: Sequence[Score]) -> None:
        if self._path is None or all(score.score is None for score in scores):
            return
        with self._guarded():
            if (stamps := self._stamps()) is None:
                return
            store, rows = self._open(), list(zip(keys, scores, strict=True))
            if self._model is None or not store.put(self._model, rows, stamps):
                self._model = store.add_model(self._fingerprint, self.info.name, stamps)
                store.put(self._model, rows, stamps)

    def _open(self) -> ScoreCache:
        if self._store is None:
            assert self._path is not None
            self._store = ScoreCache(self._path)
        return self._store

    def _adopt_inputs(self, stamps: Mapping[str, str]) -> bool:
        """Whether the files that stored scores came from are unchanged. If so, watch them too."""
        if any(stamp(path) != then for path, then in stamps.items()):
            return False
        for path in stamps if self._inputs else ():
            self._inputs.add(path)  # type: ignore[union-attr]
        return True

    def _stamps(self) -> dict[str, str] | None:
        stamps = self._inputs.stamps() if self._inputs else {}
        if stamps is None:
            self._switch_off(f"{self.info.name} reads files that change, or too many to follow")
        return stamps

    def _switch_off(self, reason: str) -> None:
        log.warning("Going on without the score cache: %s.", reason)
        self._path = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A cache that cannot be used is left aside. A full disk stops the run, since the work
        from here on would be lost at the next crash, and the result may not fit either."""
        try:
            with untraced():
                yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _NO_ROOM or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise RunError(
                    f"{self._path}: {error}. Free some disk space, or move the cache with "
                    "REWARDVET_CACHE, and run the same command again. The scores so far are kept."
                ) from error
            remedy = "`rewardvet cache --clear` resets it, and REWARDVET_CACHE moves it"
            self._switch_off(f"{self._path}: {error}. {remedy}")


def _digest(content: object, size: int) -> bytes:
    return blake2b(repr(content).encode(), digest_size=size).digest()
