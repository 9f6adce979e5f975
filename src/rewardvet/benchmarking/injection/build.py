"""Choose the source chains, have rules and a policy draft items, and keep those that validate."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rewardvet.benchmarking.categories import ALTERNATIVE, CONTROL
from rewardvet.benchmarking.injection import one_step, written
from rewardvet.benchmarking.injection.draft import Draft, objection
from rewardvet.benchmarking.injection.rules import RULES
from rewardvet.benchmarking.labels import is_flawless
from rewardvet.chain import Chain, by_problem
from rewardvet.domains.grading import grade_chains
from rewardvet.errors import RunError
from rewardvet.inference.llm.records import seed_from
from rewardvet.inference.policy import Policy, Sampling
from rewardvet.progress import progress

_PROMPTS_AT_ONCE = 64

Wanted = tuple[Chain, str]  # a source and a category


@dataclass(frozen=True, slots=True)
class Writer:
    """A policy, how to sample from it, and how many replies to ask for before giving an item up."""

    policy: Policy
    sampling: Sampling
    attempts: int
    one_step: bool = False


@dataclass(slots=True)
class Injection:
    """The items made so far by source id and category, and each category's rejected drafts."""

    items: dict[tuple[str, str], Chain] = field(default_factory=dict)
    rejects: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    replies: int = 0

    def offer(self, draft: Draft | str, source: Chain, category: str, model: str | None) -> None:
        """Keep a valid draft. A string is the reason why there is none."""
        reason = draft if isinstance(draft, str) else objection(draft, source, category)
        if reason:
            self.rejects[category][reason] += 1
        elif isinstance(draft, Draft):
            self.items[source.id, category] = _item(draft, source, category, model)

    def lacking(self, wanted: Sequence[Wanted]) -> list[Wanted]:
        return [(source, kind) for source, kind in wanted if (source.id, kind) not in self.items]

    def chains(self, sources: Sequence[Chain], categories: Sequence[str]) -> list[Chain]:
        """Each source that gave an item, as the control, followed by its items."""
        chains = []
        for source in sources:
            made = [item for kind in categories if (item := self.items.get((source.id, kind)))]
            chains += [_control(source), *made] if made else []
        return grade_chains(chains)


def choose_sources(chains: Sequence[Chain], per_problem: int, seed: int) -> list[Chain]:
    """Up to `per_problem` distinct chains of each problem that are known to be right."""
    sources = []
    for problem, siblings in by_problem(filter(_is_right, chains)).items():
        distinct = list({chain.steps: chain for chain in reversed(siblings)}.values())[::-1]
        count = min(per_problem, len(distinct))
        sources += random.Random(seed_from(seed, problem)).sample(distinct, count)
    return sources


def inject_errors(
    sources: Sequence[Chain],
    categories: Sequence[str],
    *,
    rules: bool,
    writer: Writer | None,
    seed: int,
) -> Injection:
    """Rules go first, since their labels are exact. The policy writes what is still lacking."""
    injection = Injection()
    wanted = [(source, category) for source in sources for category in categories]
    for source, category in wanted:
        if rules and category in RULES:
            draft = RULES[category](source, random.Random(seed_from(seed, source.id, category)))
            injection.offer(draft or "rule does not apply", source, category, None)
    if writer is None:
        return injection

    for source, category in wanted:
        if category == ALTERNATIVE and source.reference is None:
            injection.offer("no reference to check against", source, category, None)
    wanted = [(s, kind) for s, kind in wanted if kind != ALTERNATIVE or s.reference is not None]
    for attempt in range(writer.attempts):
        _write(injection, injection.lacking(wanted), writer, seed_from(seed, attempt))
    return injection


def _write(injection: Injection, wanted: Sequence[Wanted], writer: Writer, seed: int) -> None:
    """A batch holds one category, so that its instructions and examples are read once."""
    with progress("Writing items", len(wanted)) as advance:
        for category in dict.fromkeys(kind for _, kind in wanted):
            sources = [source for source, kind in wanted if kind == category]
            for start in range(0, len(sources), _PROMPTS_AT_ONCE):
                batch = sources[start : start + _PROMPTS_AT_ONCE]
                _write_batch(injection, batch, category, writer, seed)
                advance(len(batch))


def _write_batch(
    injection: Injection, sources: Sequence[Chain], category: str, writer: Writer, seed: int
) -> None:
    is_one_step = writer.one_step and category != ALTERNATIVE
    prompt_for = one_step.prompt_for if is_one_step else written.prompt_for
    prompts = [prompt_for(s, category, seed_from(seed, s.id, category)) for s in sources]
    sampling = one_step.sampling_for(writer.sampling) if is_one_step else writer.sampling
    replies = writer.policy.generate(prompts, sampling)
    injection.replies += sum(not reply.error for reply in replies)
    if not injection.replies:
        raise RunError(f"{writer.policy.name} generated nothing: {replies[0].error}")
    for source, prompt, reply in zip(sources, prompts, replies, strict=True):
        draft: Draft | str
        if reply.error:
            draft = f"policy failed ({reply.error.partition(':')[0]})"
        elif not reply.finished:
            draft = "reply cut short"
        elif is_one_step:
            draft = one_step.read_reply(reply.text, source, category, prompt.seed)
        else:
            draft = written.read_reply(reply.text, source, category) or "reply not in the layout"
        injection.offer(draft, source, category, writer.policy.name)


def _is_right(chain: Chain) -> bool:
    flawless = is_flawless(chain)
    if not chain.steps or chain.correct is False or flawless is False:
        return False
    return bool(chain.correct or flawless)


def _item(draft: Draft, source: Chain, category: str, model: str | None) -> Chain:
    labels = (
        None if index in draft.unlabelled else index not in draft.wrong
        for index in range(len(draft.steps))
    )
    # A step with a line break in it would read as two steps under the source's separator.
    breaks = source.separator == "\n" and any("\n" in step for step in draft.steps)
    return Chain(
        id=f"{category}_{source.id}",
        problem=draft.problem,
        steps=draft.steps,
        reference=source.reference,
        step_labels=tuple(labels),
        group=source.group,
        separator="\n\n" if breaks else source.separator,
        meta={
            "category": category,
            "source": source.id,
            "labelled_by": "model" if model else "rule",
            **({"labeller": model} if model else {}),
            "reason": draft.reason,
        },
    )


def _control(source: Chain) -> Chain:
    item = _item(Draft(source.problem, source.steps, (), ""), source, CONTROL, None)
    meta = {"category": CONTROL, "source": source.id, "labelled_by": "source"}
    return replace(item, correct=source.correct, meta=meta)
