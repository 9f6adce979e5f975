"""A reward behind the score cache."""

import errno
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.progress import log
from rewardvet.reward import Reward, RewardInfo, Score
from rewardvet.rewards.cache import ScoreCache, cache_file
from rewardvet.rewards.calls import with_siblings
from rewardvet.rewards.function import FunctionReward
from rewardvet.rewards.function.inputs import stamp, untraced
from rewardvet.rewards.identity import Identity, cache_keys, first_release_key, identities
from rewardvet.rewards.layers import Layer, as_layer, reads_of
from rewardvet.rewards.scoring import afresh, one_score_each
from rewardvet.version import __version__

_SECONDS_BETWEEN_SAVES = 0.1
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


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

    @property
    def info(self) -> RewardInfo:
        return self.inner.info

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        if afresh.get():
            return one_score_each(self.inner, chains)
        found, known, missing = self._sort(chains)
        if missing and self._function and self._function.find_groups(chains):
            found, known, missing = self._sort(chains)
        if missing:
            known.update(zip(missing, self._score_and_save(missing), strict=True))
        scores = [known[identity] for identity in found]
        as_layer(self.inner).notice(scores)
        return scores

    def to_score(self, chains: Sequence[Chain]) -> tuple[list[Chain], list[bool]]:
        """The chains that `score` would pass on, and whether each given chain is in the cache."""
        found, known, missing = self._sort(chains)
        return list(missing.values()), [identity in known for identity in found]

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
        self._store = self._model = None

    def _sort(
        self, chains: Sequence[Chain]
    ) -> tuple[list[Identity], dict[Identity, Score], dict[Identity, Chain]]:
        """Each chain's identity, the scores that are stored, and the chains that have none."""
        reads = reads_of(self.inner)
        if self._function and not self._function.grouped:
            reads = reads.without("group")
        if "group" in reads:
            chains = with_siblings(chains)
        found = identities(chains, reads)
        missing: dict[Identity, Chain] = {}
        for identity, chain in zip(found, chains, strict=True):
            missing.setdefault(identity, chain)
        known = self._look_up(missing)
        return found, known, {each: chain for each, chain in missing.items() if each not in known}

    def _score_and_save(self, missing: Mapping[Identity, Chain]) -> list[Score]:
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

    def _look_up(self, chains: Mapping[Identity, Chain]) -> dict[Identity, Score]:
        known: dict[Identity, Score] = {}
        if self._path is None or (self._store is None and not self._path.is_file()):
            return known
        with self._guarded():
            if self._stamps() is None:
                return known
            store = self._open()
            if self._model is None:
                self._model = store.find_model(self._fingerprint, self._adopt_inputs)
            if self._model is not None:
                keys = dict(zip(cache_keys(list(chains)), chains, strict=True))
                known = {keys[key]: s for key, s in store.get(self._model, list(keys)).items()}
            if left := {each: chain for each, chain in chains.items() if each not in known}:
                known |= self._from_first_release(store, left)
        return known

    def _from_first_release(
        self, store: ScoreCache, chains: Mapping[Identity, Chain]
    ) -> dict[Identity, Score]:
        """Its keys leave the row out, so a score is taken only where the row changes nothing."""
        layer = as_layer(self.inner)
        model = store.find_model(f"0.1.0/{self.info.fingerprint}", self._adopt_inputs)
        if model is None:
            return {}
        by_id, reads_meta = self.info.by_id, "meta" in reads_of(layer)
        keys = [first_release_key(c, by_id=by_id, reads_meta=reads_meta) for c in chains.values()]
        stored = store.get(model, keys)
        return {
            identity: stored[key]
            for key, (identity, chain) in zip(keys, chains.items(), strict=True)
            if key in stored and layer.as_first_released(chain, stored[key])
        }

    def _save(self, found: Sequence[Identity], scores: Sequence[Score]) -> None:
        if self._path is None:
            return
        triples = zip(found, cache_keys(found), scores, strict=True)
        rows = [(key, s) for each, key, s in triples if each.lasts and s.score is not None]
        with self._guarded():
            if not rows or (stamps := self._stamps()) is None:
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
