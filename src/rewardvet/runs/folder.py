"""Run folders: where a command keeps its work, and finds it again after a crash."""

import functools
import itertools
import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from rewardvet.errors import InputError
from rewardvet.progress import log
from rewardvet.redaction import redact
from rewardvet.runs.files import make_folder, read_versioned, write_json
from rewardvet.runs.prints import log_to, logged
from rewardvet.stats.splits import stable_hash
from rewardvet.version import __version__

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
RESULT = "result.json"  # written last: a folder that has it is finished
_SCRATCH = ".unfinished"
_LOCK = ".lock"

P = ParamSpec("P")
T = TypeVar("T")
_locks: ContextVar[ExitStack | None] = ContextVar("locks", default=None)


def exclusive(command: Callable[P, T]) -> Callable[P, T]:
    """Keep other runs out of the folder that `command` opens, until it returns or raises."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        with ExitStack() as held, logged():
            held.callback(_locks.reset, _locks.set(held))
            return command(*args, **kwargs)

    return run


def _lock(folder: Path, held: ExitStack) -> None:
    import filelock

    try:
        held.enter_context(filelock.FileLock(folder / _LOCK, blocking=False))
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by a run that is still going. Wait for it, or use another --out."
        ) from None
    except (OSError, NotImplementedError) as error:  # some cluster file systems have no locks
        log.warning("%s cannot be locked (%s), so start no other run in it.", folder, error)


def open_run(
    command: str, settings: Mapping[str, Any], out: str | Path | None, *, overwrite: bool = False
) -> Path:
    """Make the folder for a run, or return to one that the same command left unfinished.

    `settings` is all that decides the result. With no `out`, the folder is a new one in `runs/`.
    """
    settings = json.loads(json.dumps(settings, default=lambda v: redact(str(v)), sort_keys=True))
    folder = _default_folder(command, settings) if out is None else Path(out)
    make_folder(folder)
    if (held := _locks.get()) is not None:
        _lock(folder, held)
    if (folder / MANIFEST).exists():
        manifest = read_versioned(folder / MANIFEST, newest=FORMAT_VERSION)
        finished = (folder / RESULT).exists()
        if not finished and (manifest["command"], manifest["settings"]) == (command, settings):
            log.info("Going on with the unfinished run in %s", folder)
            log_to(folder, afresh=False)
            return folder
        if finished and not overwrite:
            raise InputError(f"{folder} holds a finished run. Use another --out, or --overwrite.")
        if finished and manifest["command"] != command:
            raise InputError(
                f"{folder} holds the output of `{manifest['command']}`, which `{command}` will not"
                " overwrite. Use another --out."
            )
        (folder / RESULT).unlink(missing_ok=True)
        shutil.rmtree(folder / _SCRATCH, ignore_errors=True)
    elif not overwrite and any(not item.name.startswith(".") for item in folder.iterdir()):
        raise InputError(f"{folder} holds other files. Use an empty --out, or --overwrite.")
    write_json(
        folder / MANIFEST,
        {
            "format_version": FORMAT_VERSION,
            "command": command,
            "rewardvet": __version__,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "settings": settings,
        },
    )
    log_to(folder, afresh=True)
    return folder


def _default_folder(command: str, settings: Mapping[str, Any]) -> Path:
    stem = f"{command}-{stable_hash(json.dumps(settings)) % 16**6:06x}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    return next(Path("runs", name) for name in names if not Path("runs", name, RESULT).exists())


def scratch(folder: Path) -> Path:
    """A place for checkpoints, which lasts until the run finishes or its settings change."""
    make_folder(folder / _SCRATCH)
    return folder / _SCRATCH


def finish_run(folder: Path, result: Mapping[str, Any]) -> None:
    for abandoned in folder.glob(".*.partial"):  # by an attempt that was killed
        with suppress(OSError):
            abandoned.unlink()
    write_json(folder / RESULT, result)
    shutil.rmtree(folder / _SCRATCH, ignore_errors=True)


def read_result(folder: str | Path) -> dict[str, Any]:
    """The result of a finished run."""
    path = Path(folder, RESULT)
    if not path.exists():
        if Path(folder, MANIFEST).exists():
            raise InputError(f"{folder} is an unfinished run. Run its command again to finish it.")
        raise InputError(f"{folder} is not a run folder: it has no {RESULT}.")
    return read_versioned(path, newest=FORMAT_VERSION)
