"""Show or clear the score cache."""

import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rewardvet.api.common import finish
from rewardvet.api.result import Result
from rewardvet.errors import InputError
from rewardvet.rewards.cache import ScoreCache, cache_file, cache_files


def cache(*, clear: bool = False, model: str | None = None) -> Result:
    """What the cache holds. With `clear`, remove the scores of `model` first, or all scores."""
    if model is not None and not clear:
        raise InputError("--model chooses what to clear. Add --clear, or leave it out.")
    path = cache_file()
    removed: int | None = 0
    models: list[dict[str, Any]] = []
    try:
        if path.is_file() and clear and model is None:
            removed = _clear_all(path)
        if path.is_file():
            store = ScoreCache(path)
            if model is not None:
                removed = _clear_one(store, model)
            models = store.contents()
            store.close()
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"{path}: {error}. `rewardvet cache --clear` starts a new one.") from error
    for entry in models:
        written = datetime.fromtimestamp(entry["written"], UTC)
        entry["written"] = written.isoformat(timespec="seconds")
    values = {
        "path": str(path),
        "bytes": sum(file.stat().st_size for file in cache_files(path) if file.is_file()),
        "scores": sum(entry["scores"] for entry in models),
        "models": models,
    }
    return finish("cache", values | ({"removed": removed} if clear else {}))


def _clear_all(path: Path) -> int | None:
    """None if the file was damaged, so that its scores could not be counted."""
    try:
        store = ScoreCache(path)
        removed = store.clear()
        store.close()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise
        # Deleting rows needs a sound file and some free space. Deleting the file needs neither.
        for file in cache_files(path):
            file.unlink(missing_ok=True)
        return None
    return removed


def _clear_one(store: ScoreCache, model: str) -> int:
    if all(entry["name"] != model for entry in store.contents()):
        raise InputError(f"The cache has no model {model!r}. `rewardvet cache` lists the names.")
    return store.clear(model)
