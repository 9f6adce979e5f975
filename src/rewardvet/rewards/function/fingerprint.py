"""All the code that decides a function's scores, found without running it."""

import ast
import hashlib
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from rewardvet.rewards.function.importing import Neighbours, is_installed
from rewardvet.rewards.function.inputs import NATIVE_SUFFIXES, Inputs
from rewardvet.rewards.names import exists

_DATA_SUFFIXES = (".json", ".jsonl", ".txt", ".yaml", ".yml", ".toml", ".csv", ".pkl", ".npy")
_OWN_PACKAGE = Path(__file__).parents[2]


def code_fingerprint(
    path: Path, source: bytes, neighbours: Neighbours, options: object, inputs: Inputs | None
) -> str | None:
    """A hash of the file, the local modules that it imports at any depth, the installed packages
    that those import, and the environment variables that they name.

    None if one of those modules was imported earlier by other code: what is in memory may then
    differ from what is on disk.
    """
    # The place counts, because two copies of a file may each read the data beside them.
    facts = {repr((str(path), options, sys.version_info[:2]))}
    waiting = [(path, source, neighbours.package)]
    seen = {path}
    words: set[str] = set()
    reads_environment = False
    while waiting:
        file, text, package = waiting.pop()
        facts.add(f"{file} {hashlib.sha256(text).hexdigest()}")
        try:
            nodes = list(ast.walk(ast.parse(text)))
        except (SyntaxError, ValueError):
            continue  # importing it will say so
        strings = {n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str}
        words |= strings
        reads_environment |= bool(re.search(rb"environ|getenv", text))
        names = set(_imports(nodes, package))
        if re.search(rb"import_module|__import__", text):
            names |= {word for word in strings if re.fullmatch(r"\w+(\.\w+)*", word)}
        for spec in (spec for name in names for spec in _specs(name)):
            origin = Path(str(spec.origin))
            if origin in seen:
                continue
            seen.add(origin)
            if spec.name == "rewardvet":
                facts |= set(map(_stamp, _OWN_PACKAGE.rglob("*.py")))
            elif is_installed(str(origin)) or origin.suffix != ".py":
                facts.add(_stamp(origin))  # installing another version rewrites the file
            elif spec.name in sys.modules:
                return None
            else:
                waiting.append((origin, origin.read_bytes(), spec.parent or ""))
    if reads_environment:
        facts |= {f"{word}={value}" for word, value in os.environ.items() if word in words}
    if inputs is not None:
        for name in _unheard_files(words, path.parent):
            inputs.add(name)
    return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()


def _unheard_files(words: set[str], folder: Path) -> Iterator[str]:
    """Files that the source names, but that tracing would miss: those that native code opens, and
    optional ones that are not there yet."""
    for word in words:
        if word.endswith(NATIVE_SUFFIXES + _DATA_SUFFIXES) and re.fullmatch(r"[\w ./-]+", word):
            for name in (word, str(folder / word)):
                if word.endswith(NATIVE_SUFFIXES) or not exists(name):
                    yield name


def _imports(nodes: list[ast.AST], package: str) -> Iterator[str]:
    """The names that may be modules, whether imported at the top or inside a function."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            base = parents[: len(parents) + 1 - node.level] if node.level else []
            module = ".".join(filter(None, [*base, node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _specs(name: str) -> Iterator[ModuleSpec]:
    """The files of a module and of the packages above it. Of an installed package, only the top."""
    top, *rest = name.split(".")
    if not top or top in sys.builtin_module_names:
        return
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return
    while spec is not None:
        if spec.has_location:
            yield spec
            if top == "rewardvet" or is_installed(str(spec.origin)):
                return
        if not rest or not spec.submodule_search_locations:
            return
        folders = list(spec.submodule_search_locations)
        # Looked up by its last part alone, since the parent package has not been imported.
        parent, spec = spec.name, PathFinder.find_spec(rest.pop(0), folders)
        if spec is not None:
            spec.name = f"{parent}.{spec.name}"
            if not spec.has_location:
                below = [str(Path(folder, spec.name.rpartition(".")[2])) for folder in folders]
                spec.submodule_search_locations = below


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:  # inside a zip file
        return str(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"
