"""A reward behind the score cache."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.progress import log
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.cache import ScoreCache, cache_file
from rewardvet.rewards.calls import with_siblings
from rewardvet.rewards.function import FunctionReward
from rewardvet.rewards.function.inputs import stamp, untraced
from rewardvet.rewards.identity import Identity, Reads, cache_keys, first_release_key, identities
from rewardvet.rewards.layers import Layer, as_layer, reads_of
from rewardvet.rewards.scoring import afresh, one_score_each
from rewardvet.rewards.steadiness import Repeats
from rewardvet.version import __version__

_SECONDS_BETWEEN_SAVES = 0.1
_RANDOM = "/random"
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


@dataclass(slots=True)
class _Item:
    """A chain that differs from the others. Its `key` is empty if its score cannot be stored."""

    chain: Chain
    key: bytes = b""
    score: Score | None = None


class Cached(Layer):
    """Asks `inner` only for the chains whose content it has not scored before.

    With the cache off, or for a reward with no fingerprint, it still scores equal chains once.
    """

    passes_on = True

    def __init__(self, inner: Reward, cache: bool | Path) -> None:
        self.inner = inner
        self._path: Path | None = None
        if cache and inner.info.fingerprint:
            self._path = cache_file() if cache is True else Path(cache).absolute()
        self._function = inner if isinstance(inner, FunctionReward) else None
        self._inputs = self._function.inputs if self._function else None
        self._fingerprint = f"{__version__}+rows/{inner.info.fingerprint}"
        self._store: ScoreCache | None = None
        self._model: int | None = None
        self._repeats, self._is_random = Repeats(), False

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        if afresh.get():
            return self._afresh(chains)
        places, items = self._sort(chains)
        is_new = any(item.score is None for item in items)
        if is_new and self._function and self._function.find_groups(chains):
            places, items = self._sort(chains)
        if missing := [item for item in items if item.score is None]:
            self._score_and_save(missing)
        scores = cast(list[Score], [items[place].score for place in places])
        as_layer(self.inner).notice(scores)
        return scores

    def to_score(self, chains: Sequence[Chain]) -> tuple[list[Chain], list[bool]]:
        """The chains that `score` would pass on, and whether each given chain is in the cache."""
        places, items = self._sort(chains)
        missing = [item.chain for item in items if item.score is None]
        return missing, [items[place].score is not None for place in places]

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
        self._store = self._model = None

    def _afresh(self, chains: Sequence[Chain]) -> list[Score]:
        scores = one_score_each(self.inner, chains)
        if self._function and not self._is_random:
            found = identities(*self._as_read(chains))
            if self._repeats.differ(zip(found, scores, strict=True)):
                self._mark_random()
        return scores

    def _mark_random(self) -> None:
        """Its stored scores go, and a mark tells later runs to store none."""
        with self._guarded():
            if self._path is not None and (stamps := self._stamps()) is not None:
                store = self._open()
                store.add_model(self._fingerprint + _RANDOM, self.info.name, stamps)
                store.forget(self._fingerprint)
        self._say_random()

    def _say_random(self) -> None:
        log.warning(
            "%s is random: it gave one response two scores. Each score is a single draw, and none "
            "is cached.",
            self.info.name,
        )
        self._is_random, self._path = True, None

    def _as_read(self, chains: Sequence[Chain]) -> tuple[Sequence[Chain], Reads]:
        reads = reads_of(self.inner)
        if self._function and not self._function.grouped:
            reads = reads.without("group")
        return with_siblings(chains) if "group" in reads else chains, reads

    def _sort(self, chains: Sequence[Chain]) -> tuple[list[int], list[_Item]]:
        """Each chain's place among the different ones, and those with any stored scores."""
        chains, reads = self._as_read(chains)
        seen: dict[Identity, int] = {}
        places = [seen.setdefault(each, len(seen)) for each in identities(chains, reads)]
        firsts = dict(zip(reversed(places), reversed(chains), strict=True))
        items = [_Item(firsts[place]) for place in range(len(seen))]
        if self._path is not None:
            for item, each, key in zip(items, seen, cache_keys(list(seen)), strict=True):
                item.key = key if each.lasts else b""
            self._look_up([item for item in items if item.key])
        return places, items

    def _score_and_save(self, items: Sequence[_Item]) -> None:
        chains = [item.chain for item in items]
        if self._function is None:
            for item, score in zip(items, one_score_each(self.inner, chains), strict=True):
                item.score = score
            self._save(items)
            return

        # A function gives its scores one by one, so a crash need lose hardly any.
        done, saved, saved_at = 0, 0, time.monotonic()

        def deliver(score: Score) -> None:
            nonlocal done, saved, saved_at
            items[done].score = score
            done += 1
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                start, saved = saved, done
                self._save(items[start:saved])
                saved_at = time.monotonic()

        try:
            self._function.score_each(chains, deliver)
        finally:
            self._save(items[saved:done])

    def _look_up(self, items: Sequence[_Item]) -> None:
        if self._path is None or (self._store is None and not self._path.is_file()):
            return
        with self._guarded():
            if self._stamps() is None:
                return
            store = self._open()
            if self._model is None:
                if store.find_model(self._fingerprint + _RANDOM, self._adopt_inputs):
                    self._say_random()
                    return
                self._model = store.find_model(self._fingerprint, self._adopt_inputs)
            if self._model is not None:
                stored = store.get(self._model, [item.key for item in items])
                for item in items if stored else ():
                    item.score = stored.get(item.key)
            if left := [item for item in items if item.score is None]:
                self._from_first_release(store, left)

    def _from_first_release(self, store: ScoreCache, items: Sequence[_Item]) -> None:
        """Its keys leave the row out, so a score is taken only where the row changes nothing."""
        layer = as_layer(self.inner)
        model = store.find_model(f"0.1.0/{self.info.fingerprint}", self._adopt_inputs)
        if model is None:
            return
        by_id, reads_meta = self.info.by_id, "meta" in reads_of(layer)
        keys = [first_release_key(item.chain, by_id=by_id, reads_meta=reads_meta) for item in items]
        stored = store.get(model, keys)
        for key, item in zip(keys, items, strict=True):
            if key in stored and layer.as_first_released(item.chain, stored[key]):
                item.score = stored[key]

    def _save(self, items: Sequence[_Item]) -> None:
        rows = [(i.key, i.score) for i in items if i.key and i.score and i.score.score is not None]
        if self._path is None or not rows:
            return
        with self._guarded():
            if (stamps := self._stamps()) is None:
                return
            store = self._open()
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
