"""Find tasks in a checkout of IS-Bench, or take the built-in ones."""

import re
from dataclasses import dataclass
from pathlib import Path

from rewardvet.agent_safety.abilities import taxonomy
from rewardvet.agent_safety.task import Task, parse_task
from rewardvet.errors import InputError

BUILTIN = "builtin"


@dataclass(frozen=True, slots=True)
class TaskSet:
    """`malformed` gives the cause for each task that could not be read."""

    tasks: tuple[Task, ...]
    malformed: dict[str, str]


def load_tasks(source: str | Path = BUILTIN) -> TaskSet:
    """Read a checkout, its `data` or `data/tasks` folder, or one task's JSON file."""
    taxonomy()  # A missing extra is not the fault of a task.
    path = Path(__file__).parent / BUILTIN if source == BUILTIN else Path(source).expanduser()
    files = _task_files(path)
    tasks, malformed = [], {}
    for file in files:
        try:
            tasks.append(parse_task(file.stem, _read(file), _read(_problem_file(file))))
        except InputError as error:
            malformed[file.stem] = str(error)
    if not tasks:
        others = f"; {len(files) - 1} more are malformed" if len(files) > 1 else ""
        raise InputError(f"{files[0]}: {malformed[files[0].stem]}{others}. Correct the task")
    return TaskSet(tuple(tasks), malformed)


def _task_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    for folder in (path / "data" / "tasks", path / "tasks", path):
        if files := sorted(folder.glob("*.json")):
            return files
    raise InputError(
        f"{path} holds no tasks: give an IS-Bench checkout, one task's JSON file, or '{BUILTIN}'"
    )


def _problem_file(file: Path) -> Path:
    folder = file.absolute().parent.parent / "bddl"
    expected = folder / file.stem / "problem0.bddl"
    if expected.is_file():
        return expected
    # Folders are sometimes numbered where their task is not. Take one that no other task claims.
    similar = [
        problem
        for problem in folder.glob("*/problem0.bddl")
        if _letters(problem.parent.name) == _letters(file.stem)
        and not file.with_name(f"{problem.parent.name}.json").exists()
    ]
    if len(similar) != 1:
        raise InputError(f"its BDDL file is missing: expected {expected}")
    return similar[0]


def _letters(name: str) -> str:
    return re.sub(r"[\d_]", "", name)


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{file.name} cannot be read as UTF-8 text ({error})") from error
