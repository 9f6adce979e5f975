"""Keep a policy's replies on disk, so that an interrupted run does not pay for them again."""

import dataclasses
import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rewardvet.errors import RunError, check_version
from rewardvet.inference.outages import watch_outages
from rewardvet.inference.policy import Completion, Policy, Prompt, Sampling

_VERSION = 1


@dataclass(frozen=True)
class Journalled:
    """A policy that answers from `path` where it can, and adds its new replies there."""

    policy: Policy
    path: Path | None

    @property
    def name(self) -> str:
        return self.policy.name

    def key(self, prompt: Prompt, sampling: Sampling) -> str:
        identity = getattr(self.policy, "fingerprint", self.name)
        parts = [identity, repr(sampling), prompt.messages, prompt.prefix, prompt.seed]
        parts += prompt.choices
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        keys = [self.key(prompt, sampling) for prompt in prompts]
        with watch_outages(), _open(self.path) as journal:
            known = {
                key: Completion(**json.loads(value))
                for key in keys
                for (value,) in journal.execute("SELECT value FROM drawn WHERE key = ?", (key,))
            }
            if missing := {k: p for k, p in zip(keys, prompts, strict=True) if k not in known}:
                drawn = self.policy.generate(list(missing.values()), sampling)
                known.update(zip(missing, drawn, strict=True))
                # Failures stay out, so that the next run tries them again.
                rows = [
                    (key, json.dumps(dataclasses.asdict(known[key])))
                    for key in missing
                    if not known[key].error
                ]
                with journal:
                    journal.executemany("INSERT OR REPLACE INTO drawn VALUES (?, ?)", rows)
        return [known[key] for key in keys]


def journal_beside(out: str | Path | None) -> Path | None:
    """Where the journal of a command that writes one file is kept."""
    return None if out is None else Path(out).with_name(f".{Path(out).name}.journal")


@contextmanager
def _open(path: Path | None) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path or ":memory:")) as journal:
            [version] = journal.execute("PRAGMA user_version").fetchone()
            check_version(path, version, _VERSION, otherwise="delete it")
            journal.execute(f"PRAGMA user_version = {_VERSION}")
            journal.execute("CREATE TABLE IF NOT EXISTS drawn (key TEXT PRIMARY KEY, value TEXT)")
            yield journal
    except sqlite3.Error as error:
        raise RunError(f"{path}: {error}. If it is damaged, delete it and run again.") from error
