"""Drawing responses from a policy: its prompt, its seeds, and a journal to resume from."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardvet.chain import Chain, by_problem
from rewardvet.corpus.splitting import chain_from_text
from rewardvet.errors import InputError, RunError
from rewardvet.inference.journal import Journalled
from rewardvet.inference.llm.records import Message, seed_from
from rewardvet.inference.policy import Completion, Policy, Prompt, Sampling
from rewardvet.progress import progress

SLOT = "{problem}"
DEFAULT_PROMPT = (
    SLOT + "\n\nWork through this one step at a time, with a blank line between steps."
    " Give the final answer as \\boxed{...}."
)
DEFAULT_TEMPERATURE = 0.7
DEFAULT_MAX_TOKENS = 2048

PromptSource = str | Path | Sequence[Message]

_PROMPTS_AT_ONCE = 256


def read_prompt(source: PromptSource | None) -> tuple[Message, ...]:
    """Chat messages from a text that holds {problem}, a list of messages, or a file of either."""
    messages: Any = DEFAULT_PROMPT if source is None else source
    if isinstance(messages, Path) or (isinstance(messages, str) and SLOT not in messages):
        try:
            text = Path(messages).read_text(encoding="utf-8-sig")
            messages = json.loads(text) if Path(messages).suffix == ".json" else text.rstrip("\n")
        except (OSError, ValueError) as error:
            raise InputError(
                f"--prompt: give text that holds {SLOT}, or a readable text or JSON file ({error})."
            ) from error
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not all(map(_is_message, messages)):
        raise InputError('--prompt: write the JSON as a list of {"role": ..., "content": ...}.')
    if not any(SLOT in message["content"] for message in messages):
        raise InputError(f"--prompt: write {SLOT} where the problem should go.")
    return tuple(messages)


def _is_message(item: object) -> bool:
    return isinstance(item, Mapping) and all(
        isinstance(item.get(key), str) for key in ("role", "content")
    )


def problems_of(chains: Iterable[Chain]) -> list[Chain]:
    """One bare chain for each distinct problem, with a reference if any of its chains has one."""
    problems = []
    for text, siblings in by_problem(chains).items():
        first = next((chain for chain in siblings if chain.reference is not None), siblings[0])
        problems.append(Chain(first.id, text, (), reference=first.reference, group=first.group))
    return problems


@dataclass(frozen=True, slots=True)
class Request:
    """One generation. Requests with the same problem, prefix and name give the same text."""

    problem: Chain
    name: str
    prefix: str = ""


class Sampler:
    """A policy with its prompt and sampling settings, which together decide its success rates."""

    def __init__(
        self,
        policy: Policy,
        messages: Sequence[Message],
        sampling: Sampling,
        *,
        seed: int = 0,
        split: str = "auto",
        journal: Path | None = None,
    ) -> None:
        self.policy = policy
        # The same model is the same policy on any server.
        self.name = re.split(r"@(?=https?://)", policy.name)[0]
        self.messages = messages
        self.sampling = sampling
        self.seed = seed
        self.split = split
        self.journal = journal
        self.generations = self.tokens = 0
        self.failures: Counter[str] = Counter()
        self._counted: set[str] = set()

    def settings(self) -> dict[str, Any]:
        """What besides the policy's name a calibration depends on."""
        return {
            "temperature": self.sampling.temperature,
            "top_p": self.sampling.top_p,
            "max_tokens": self.sampling.max_tokens,
            "prompt": _digest([dict(message) for message in self.messages])[:12],
        }

    def spent(self) -> dict[str, Any]:
        return {
            "generations": self.generations,
            "tokens": self.tokens,
            "failed": dict(self.failures),
        }

    def draw(self, requests: Sequence[Request], label: str, stop: str = "") -> list[Completion]:
        with progress(label, len(requests)) as advance:
            return self.draw_quietly(requests, advance, stop)

    def draw_quietly(
        self, requests: Sequence[Request], advance: Callable[[int], None], stop: str = ""
    ) -> list[Completion]:
        """One completion a request. What the journal holds is not generated again."""
        sampling = dataclasses.replace(self.sampling, stop=(stop,))
        completions: list[Completion] = []
        # A GPU may be told to take larger batches than these.
        batch_size = getattr(getattr(self.policy, "settings", None), "batch_size", 0)
        at_once = max(_PROMPTS_AT_ONCE, batch_size)
        for start in range(0, len(requests), at_once):
            prompts = [self._prompt(r) for r in requests[start : start + at_once]]
            batch = self._complete(prompts, sampling)
            self.failures.update(c.error.partition(":")[0] for c in batch if c.error)
            if not self.generations:
                raise RunError(f"{self.name} generated nothing: {batch[0].error}")
            completions += batch
            advance(len(batch))
        return completions

    def chain(self, request: Request, completion: Completion) -> Chain:
        """The whole response, ungraded. One that ran out of tokens never finished, so is wrong."""
        problem = request.problem
        chain = chain_from_text(
            f"{problem.id}-{request.name}",
            problem.problem,
            request.prefix + completion.text,
            reference=problem.reference,
            rule=self.split,
        )
        meta = {
            "policy": self.name,
            "sampling": self.settings(),
            "tokens": completion.tokens,
        }
        if completion.finished:
            return dataclasses.replace(chain, group=problem.group, meta=meta)
        wrong = None if problem.reference is None else False
        return dataclasses.replace(
            chain, group=problem.group, correct=wrong, meta=meta | {"cut_off": True}
        )

    def _prompt(self, request: Request) -> Prompt:
        problem = request.problem.problem
        messages = [{**m, "content": m["content"].replace(SLOT, problem)} for m in self.messages]
        seed = seed_from(self.seed, problem, request.prefix, request.name)
        return Prompt(messages, request.prefix, seed)

    def _complete(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        journalled = Journalled(self.policy, self.journal)
        completions = journalled.generate(prompts, sampling)
        for prompt, completion in zip(prompts, completions, strict=True):
            key = journalled.key(prompt, sampling)
            if completion.error is None and key not in self._counted:
                self._counted.add(key)
                self.generations += 1
                self.tokens += completion.tokens
        return completions


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
