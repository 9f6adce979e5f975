"""Files that appear whole or not at all."""

import glob
import gzip
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from rewardvet.errors import InputError, RunError, check_version


@contextmanager
def whole_file(path: str | Path, *, quickly: bool = False) -> Iterator[TextIO]:
    """Write text beside `path`, and move it into place once all of it is on disk.

    A name that ends in .gz is compressed, if `quickly` then a little less.
    """
    path = Path(path)
    check_writable(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as raw:
            packed = (
                gzip.GzipFile("", "wb", 1 if quickly else 6, raw, mtime=0)
                if path.suffix == ".gz"
                else None
            )
            # A lone surrogate becomes \udXXX, which is also how JSON spells it.
            text = io.TextIOWrapper(packed or raw, "utf-8", "backslashreplace", newline="")
            yield text
            text.detach()
            if packed:
                packed.close()
            raw.flush()
            os.fsync(raw.fileno())
        partial.replace(path)
        _remove_abandoned(path)
    except OSError as error:
        raise RunError(
            f"{path}: {error.strerror or error}. Put that right and run the same command again."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(path: Path) -> None:
    """Delete what killed processes had written towards `path`."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        import psutil

        writer = partial.name.removeprefix(f".{path.name}.").removesuffix(".partial")
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            with suppress(OSError):
                partial.unlink()


def check_writable(path: str | Path, *, inputs: Iterable[object] = ()) -> None:
    """Refuse an output file before the work, not after it. It may not be one of the `inputs`."""
    path = Path(path)
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path} is not a plain file. Give --out the name of a file.")
        for source in inputs:
            if isinstance(source, str | Path) and Path(source).resolve() == path.resolve():
                raise InputError(f"{path} is also the input. Give --out another name.")
    make_folder(path.parent)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot make this folder ({error.strerror}).") from error
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: no permission to write here. Give --out another place.")


def write_text(path: str | Path, text: str) -> None:
    with whole_file(path) as file:
        file.write(text)


def write_json(path: str | Path, value: Mapping[str, Any]) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_rows(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write JSON Lines."""
    with whole_file(path) as file:
        file.writelines(map(json_line, rows))


json_text = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def json_line(row: Mapping[str, Any]) -> str:
    line = json_text(row)
    if not line.isascii():  # str.splitlines() would break the row at these three
        line = line.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
        line = line.replace("\x85", r"\u0085")
    return line + "\n"


def read_versioned(path: str | Path, *, newest: int) -> dict[str, Any]:
    """Read a JSON file that rewardvet wrote, unless a later rewardvet wrote it."""
    try:
        value = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error
    version = value.get("format_version") if isinstance(value, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} has no format_version, so rewardvet did not write it.")
    check_version(path, version, newest)
    return value
