"""Where rows come from: a file, a folder, standard input or the Hub."""

import io
import json
import logging
import sys
import zlib
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from rewardvet.corpus.decoding import text_lines, unzipped
from rewardvet.corpus.json_rows import document_rows, line_rows
from rewardvet.corpus.rows import MOST_ROW_CHARACTERS, TOO_LARGE, RawRow, RowError, Warnings
from rewardvet.corpus.table_rows import table_rows
from rewardvet.corpus.workbooks import workbook_rows
from rewardvet.errors import InputError

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods")

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"BZh9": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}
_BATCH_ROWS = 256


def data_files(folder: Path) -> list[Path]:
    """The data files in a folder and below it, without hidden files and Excel's lock files."""
    files = sorted(
        path
        for path in folder.rglob("*")
        if _suffix(path.name) in SUFFIXES
        and path.is_file()
        and not any(
            part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts
        )
    )
    if not files:
        raise InputError(f"{folder} holds no data file. rewardvet reads {', '.join(SUFFIXES)}.")
    return files


def read_rows(path: Path, warnings: Warnings, named: Collection[str] = ()) -> Iterator[RawRow]:
    """The rows of one file, whose container is known by its content. "-" is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    try:
        if str(path) == "-":
            yield from _stream_rows(sys.stdin.buffer, name, warnings, named)
        else:
            with path.open("rb") as stream:
                yield from _stream_rows(stream, name, warnings, named)
    except FileNotFoundError:
        raise InputError(
            f"{name}: there is no such file. DATA is a file, a folder, -, hf:owner/name:split "
            "or generated."
        ) from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or _first_line(error)
        raise InputError(
            f"{name} cannot be read: {reason}. Check the file, or save it again."
        ) from None


def hub_rows(source: str) -> Iterator[RawRow]:
    """The rows of hf:owner/name, hf:owner/name:split or hf:owner/name:config:split."""
    repository, *rest = source.removeprefix("hf:").split(":")
    if not repository or len(rest) > 2 or not all(rest):
        raise InputError(f"{source}: write hf:owner/name:split or hf:owner/name:config:split.")
    config, split = [None, None, *rest][-2:]

    import datasets

    logging.getLogger("datasets").setLevel(logging.CRITICAL)
    try:
        splits = datasets.load_dataset(repository, config, streaming=True)
        if split is None and len(splits) == 1:
            split = next(iter(splits))
        if split not in splits:
            stem = ":".join(filter(None, ("hf", repository, config)))
            raise InputError(
                f"{source}: choose a split from {', '.join(splits)}, "
                f"as in {stem}:{next(iter(splits))}."
            )
        for number, fields in enumerate(splits[split], 1):
            yield RawRow(f"{source}, row {number}", fields)
    except InputError:
        raise
    except Exception as error:  # datasets and the Hub's client share no base class
        raise InputError(
            f"{source} cannot be read: {_first_line(error)}. Check the name, your access and the "
            "network; a configuration is given as hf:owner/name:config:split."
        ) from None


def _stream_rows(
    file: IO[bytes], name: str, warnings: Warnings, named: Collection[str]
) -> Iterator[RawRow]:
    head, stream = unzipped(file)
    if head.startswith(b"PAR1"):
        in_place = stream is file and file.seekable()
        # Parquet's index is at its end, so a pipe or a gzipped file has to be read whole.
        return _parquet_rows(file if in_place else io.BytesIO(stream.read()), name)
    if head.startswith(_WORKBOOKS):
        return workbook_rows(io.BytesIO(stream.read()), name, warnings, named)
    encoding = json.detect_encoding(head)
    kind = next((kind for mark, kind in _OTHER_FORMATS.items() if head.startswith(mark)), None)
    if kind or head.decode(encoding, "replace").count("\0") > 4:
        raise InputError(
            f"{name} is {kind or 'not text'}. Save the data as JSON Lines, JSON, CSV or Parquet."
        )
    lines = text_lines(stream, encoding, warnings)
    blank, first = 0, next(lines, "")
    while first and not first.strip():
        blank, first = blank + 1, next(lines, "")
    second = next(lines, "")
    lines = chain(("\n" for _ in range(blank)), filter(None, (first, second)), lines)
    opening, suffix = first.strip(), _suffix(name)
    if suffix in (".csv", ".tsv") and not opening.startswith('{"'):
        return table_rows(lines, name, warnings, named)
    if opening.startswith("[") and (
        suffix == ".json" or opening[1:].lstrip()[:1] in ("", "{", "]")
    ):
        return document_rows(lines, name, warnings)
    if suffix in (".jsonl", ".ndjson") and opening != "{":
        return line_rows(lines, name, warnings)
    if opening.startswith("{") or suffix == ".json":
        by_line = bool(second) and _is_json(opening)
        return (line_rows if by_line else document_rows)(lines, name, warnings)
    return table_rows(lines, name, warnings, named)


def _parquet_rows(file: IO[bytes], name: str) -> Iterator[RawRow]:
    import pyarrow
    from pyarrow import parquet

    try:
        table = parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        batches = table.iter_batches(_BATCH_ROWS, use_threads=False)
        rows = (fields for batch in batches for fields in _within_limit(batch))
        for number, fields in enumerate(rows, 1):
            yield RawRow(f"{name}, row {number}", fields)
    except (pyarrow.ArrowException, ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{name} is not valid Parquet: {_first_line(error)}. Save it again."
        ) from None


def _within_limit(batch: Any) -> list[dict[str, Any] | RowError]:
    rows: list[Any] = batch.to_pylist()
    for column in batch.schema:
        if "arrow.json" in str(column.type):
            for row in rows:
                row[column.name] = _decoded(row[column.name], column.type)
    if batch.nbytes <= MOST_ROW_CHARACTERS:
        return rows
    return [RowError(TOO_LARGE) if len(str(row)) > MOST_ROW_CHARACTERS else row for row in rows]


def _decoded(value: Any, kind: Any) -> Any:
    """The value with its JSON parts parsed. TRL stores messages so when their keys differ."""
    if isinstance(value, str) and getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads(value)
    if isinstance(value, dict):
        return {name: _decoded(item, kind.field(name).type) for name, item in value.items()}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_decoded(item, kind.value_type) for item in value]
    return value


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _suffix(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _first_line(error: Exception) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
