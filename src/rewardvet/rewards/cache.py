"""The score cache: one SQLite file, shared by any number of processes."""

import json
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rewardvet.errors import check_version
from rewardvet.reward import Score

FORMAT_VERSION = 1
_SECONDS_TO_WAIT = 60
_KEYS_A_QUERY = 500
_SCHEMA = (
    # AUTOINCREMENT never reuses an id, which a running process may still hold after a clear.
    """CREATE TABLE IF NOT EXISTS models (
        id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint TEXT NOT NULL, name TEXT NOT NULL,
        inputs TEXT NOT NULL DEFAULT '{}', written REAL NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS models_by_fingerprint ON models (fingerprint)",
    """CREATE TABLE IF NOT EXISTS scores (
        model INTEGER NOT NULL, key BLOB NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (model, key)) WITHOUT ROWID""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def cache_file() -> Path:
    """The user's cache. `REWARDVET_CACHE` may name its folder or its file."""
    if chosen := os.environ.get("REWARDVET_CACHE"):
        path = Path(chosen).expanduser().absolute()
        is_file = path.suffix in (".sqlite", ".sqlite3", ".db") and not path.is_dir()
        return path if is_file else path / "scores.sqlite"
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(home, "rewardvet", "scores.sqlite")


def cache_files(path: Path) -> list[Path]:
    """The database and the two files that SQLite keeps beside it."""
    return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm")]


class ScoreCache:
    """Scores by model and key. A model is a fingerprint and the stamps of the files that it read.

    Safe to share between threads. Trouble with the file surfaces as `sqlite3.Error` or `OSError`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.RLock()
        self._db = sqlite3.connect(
            path, timeout=_SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
        )
        self.close = weakref.finalize(self, self._db.close)
        [version] = self._db.execute("PRAGMA user_version").fetchone()
        check_version(path, version, FORMAT_VERSION, otherwise="use --no-cache")
        # A commit then survives kill -9. A power cut may lose the last few, and nothing else.
        self._db.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            self._create()

    def _create(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_WAIT
        while True:  # a change of journal does not wait for other processes by itself
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        with self._transaction():
            for statement in _SCHEMA:
                self._db.execute(statement)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock:
            try:
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def find_model(
        self, fingerprint: str, is_current: Callable[[Mapping[str, str]], bool]
    ) -> int | None:
        """The model with this fingerprint whose inputs are still what they were."""
        with self._lock:
            rows = self._db.execute(
                "SELECT id, inputs FROM models WHERE fingerprint = ? ORDER BY id", (fingerprint,)
            ).fetchall()
        return next((model for model, inputs in rows if is_current(json.loads(inputs))), None)

    def add_model(self, fingerprint: str, name: str, inputs: Mapping[str, str]) -> int:
        """Add a model, unless another process has just added the same."""
        text = json.dumps(inputs, sort_keys=True)
        with self._transaction():
            query = "SELECT id FROM models WHERE fingerprint = ? AND inputs = ?"
            row = self._db.execute(query, (fingerprint, text)).fetchone()
            if row is None:
                [row] = self._db.execute(
                    "INSERT INTO models (fingerprint, name, inputs, written) VALUES (?, ?, ?, ?)"
                    " RETURNING id",
                    (fingerprint, name.encode(errors="replace").decode(), text, time.time()),
                ).fetchall()
        return row[0]

    def get(self, model: int, keys: Sequence[bytes]) -> dict[bytes, Score]:
        found = {}
        for start in range(0, len(keys), _KEYS_A_QUERY):
            some = keys[start : start + _KEYS_A_QUERY]
            marks = ",".join("?" * len(some))
            with self._lock:
                rows = self._db.execute(
                    f"SELECT key, value FROM scores WHERE model = ? AND key IN ({marks})",
                    (model, *some),
                ).fetchall()
            found.update({key: _decode(value) for key, value in rows})
        return found

    def put(
        self, model: int, scores: Sequence[tuple[bytes, Score]], inputs: Mapping[str, str]
    ) -> bool:
        """Store the scores that are not failures, with the inputs that were read for them.

        False, and nothing is stored, if the model was cleared or has other inputs by now.
        """
        rows = [(model, key, _encode(score)) for key, score in scores if score.score is not None]
        with self._transaction():
            row = self._db.execute("SELECT inputs FROM models WHERE id = ?", (model,)).fetchone()
            known = json.loads(row[0]) if row else None
            if known is None or any(known.get(path, now) != now for path, now in inputs.items()):
                return False
            self._db.execute(
                "UPDATE models SET inputs = ?, written = ? WHERE id = ?",
                (json.dumps(known | dict(inputs), sort_keys=True), time.time(), model),
            )
            self._db.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?, ?)", rows)
        return True

    def forget(self, fingerprint: str) -> None:
        chosen = "SELECT id FROM models WHERE fingerprint = ?"
        with self._transaction():
            self._db.execute(f"DELETE FROM scores WHERE model IN ({chosen})", (fingerprint,))
            self._db.execute(f"DELETE FROM models WHERE id IN ({chosen})", (fingerprint,))

    def contents(self) -> list[dict[str, Any]]:
        """For each model name: its versions, its scores, and when it was last written."""
        with self._lock:
            rows = self._db.execute(
                "SELECT name, count(*), sum((SELECT count(*) FROM scores WHERE model = models.id)),"
                " max(written) FROM models GROUP BY name ORDER BY 4 DESC"
            ).fetchall()
        return [dict(zip(("name", "versions", "scores", "written"), r, strict=True)) for r in rows]

    def clear(self, name: str | None = None) -> int:
        """Remove the scores of the models with this name, or of all. Returns how many."""
        chosen = "SELECT id FROM models WHERE :name IS NULL OR name = :name"
        with self._transaction():
            query = f"DELETE FROM scores WHERE model IN ({chosen})"
            removed = self._db.execute(query, {"name": name}).rowcount
            self._db.execute(f"DELETE FROM models WHERE id IN ({chosen})", {"name": name})
        with self._lock:
            self._db.execute("VACUUM")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return removed


def _encode(score: Score) -> str:
    if score.step_scores is None and not score.channels:
        return repr(float(score.score or 0.0))
    return json.dumps([score.score, score.step_scores, dict(score.channels)], default=float)


def _decode(text: str) -> Score:
    if text[0] != "[":
        return Score(float(text))
    score, steps, channels = json.loads(text)
    return Score(
        score,
        None if steps is None else tuple(steps),
        channels={name: tuple(values) for name, values in channels.items()},
    )
