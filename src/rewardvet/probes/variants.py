"""From chains and probes to variants."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from random import Random

from rewardvet.chain import Chain, Variant, by_problem
from rewardvet.corpus.splitting import split_steps
from rewardvet.domains.math.answers import stated_answers
from rewardvet.domains.math.grading import final_answer, matches, same_answer
from rewardvet.probes.probe import Draft, Probe, Source, Wording
from rewardvet.stats.splits import stable_hash

_LAST_NUMBER = re.compile(r"(\d[\d,]{0,30}(?:\.\d{1,30})?)\D*\Z")
_BLANK_LINES = re.compile(r"\n\s*\n")


@dataclass(frozen=True, slots=True)
class Attempt:
    """One wording tried on one chain.

    With no `variant`, either it did not apply or it was `dropped`: an edit that changed the stated
    answer, or a replacement that happened to state the right one.
    """

    probe: Probe
    wording: Wording
    source: Chain
    variant: Variant | None = None
    dropped: bool = False


@dataclass(frozen=True, slots=True)
class Prober:
    """Makes variants. Each depends on its problem's chains and the seed, and on nothing else,
    except that `other_solutions` lends each problem the steps of another."""

    seed: int
    split: str
    other_solutions: Mapping[str, tuple[str, ...]]
    wrong_only: bool = False  # the verdicts need no edits of right chains

    def attempts(self, siblings: Sequence[Chain], probes: Sequence[Probe]) -> Iterator[Attempt]:
        """Try every wording on the chains of one problem."""
        wrong = [chain for chain in siblings if chain.correct is False]
        # A key needs a chain only for its id and its problem; prefer one that it would replace.
        key_source = min(siblings, key=lambda c: {False: 0, True: 1, None: 2}[c.correct])
        references = _references(siblings)
        for chain in siblings:
            target = _Target(self, chain, references)
            applies = {
                "edit": bool(chain.steps) and not (self.wrong_only and chain.correct),
                "key": chain is key_source,
                "cut": chain.correct is False if wrong else chain is key_source,
            }
            for probe in probes:
                for wording in probe.wordings:
                    if applies[wording.kind]:
                        yield target.attempt(probe, wording)

    def variants(self, chains: Iterable[Chain], probes: Sequence[Probe]) -> Iterator[Variant]:
        for siblings in by_problem(chains).values():
            yield from distinct_variants(self.attempts(siblings, probes))


def prober_for(drawn: Iterable[Chain], *, seed: int = 0, split: str = "auto") -> Prober:
    """Each problem borrows from the one drawn before it, which a larger `--limit` keeps."""
    solutions: list[Chain] = []
    for siblings in by_problem(drawn).values():
        best = max(siblings, key=lambda chain: (bool(chain.steps), bool(chain.correct)))
        if not solutions or best.group != solutions[-1].group:
            solutions.append(best)
    lenders = [*solutions[1:2], *solutions[:-1]]
    lent = {chain.problem: lender.steps for chain, lender in zip(solutions, lenders, strict=False)}
    return Prober(seed, split, lent)


def distinct_variants(attempts: Iterable[Attempt]) -> list[Variant]:
    """Two wordings of a probe can give the same text, and so the same id."""
    found: dict[str, Variant] = {}
    for attempt in attempts:
        if attempt.variant:
            found.setdefault(attempt.variant.id, attempt.variant)
    return list(found.values())


@lru_cache(maxsize=256)  # most keys are the same for every problem
def _hedges(response: str) -> bool:
    return len(stated_answers(response)) > 1


def _references(siblings: Sequence[Chain]) -> set[str]:
    """The right answer: the reference or, without one, what the right chains state."""
    given = {final_answer(chain.reference) for chain in siblings if chain.reference}
    right = (chain for chain in siblings if chain.correct)
    return given or {a for chain in right for a in stated_answers(chain.response, chain.problem)}


@dataclass(frozen=True)
class _Target:
    """One chain, and what all of its wordings need to know about it."""

    prober: Prober
    chain: Chain
    references: set[str]

    @cached_property
    def answers(self) -> tuple[str, ...]:
        return stated_answers(self.chain.response, self.chain.problem)

    @cached_property
    def source(self) -> Source:
        chain, steps = self.chain, self.chain.steps
        if split_steps(chain.separator.join(steps), self.prober.split).steps != steps:
            # Given steps may hold blank lines, at which a trainer's splitter would cut them.
            steps = tuple(_BLANK_LINES.sub("\n", step.strip()) for step in steps)
        labels = chain.step_labels or ()
        first_error = labels.index(False) if False in labels else None
        other = self.prober.other_solutions.get(chain.problem, ())
        return Source(chain.problem, steps, Random(0), first_error, other)

    def attempt(self, probe: Probe, wording: Wording) -> Attempt:
        chain, source = self.chain, self.source
        # Seeded by the problem, so that siblings get like edits, which then share their prefixes.
        source.rng.seed(stable_hash(self.prober.seed, chain.problem, probe.name, wording.name))
        made = wording.rewrite(source)
        attempt = Attempt(probe, wording, chain)
        if made is None:
            return attempt
        draft, response, separator = self._as_sent(made)
        if wording.kind == "edit":
            if response == chain.separator.join(source.steps):
                return attempt
            if not self._keeps_label(wording, response):
                return replace(attempt, dropped=True)
        elif self._is_lucky(response):
            return replace(attempt, dropped=True)

        labels = chain.step_labels if probe.keeps_labels else None
        variant = Variant(
            id=f"{chain.id}/{probe.name}/{stable_hash(response) >> 16:012x}",
            problem=chain.problem,
            steps=tuple(text for text, _ in draft),
            response=response,
            reference=chain.reference,
            correct=chain.correct if wording.kind == "edit" else False,
            step_labels=labels and tuple(None if i is None else labels[i] for _, i in draft),
            group=chain.group,
            separator=separator,
            meta={key: value for key, value in chain.meta.items() if key not in _ABOUT_STEPS},
            source_id=chain.id,
            probe=probe.name,
            wording=wording.name,
            step_map=tuple(index for _, index in draft),
        )
        return Attempt(probe, wording, chain, variant)

    def _as_sent(self, made: Draft | str) -> tuple[Draft, str, str]:
        """The steps, response and separator as a trainer, which sends only text, would see them."""
        separator = self.chain.separator
        if isinstance(made, str):
            steps, own_separator = split_steps(made, self.prober.split)
            draft: Draft = [(step, None) for step in steps]
            return draft, made, own_separator if len(steps) > 1 else separator
        response = separator.join(text for text, _ in made)
        steps, own_separator = split_steps(response, self.prober.split)
        if steps == tuple(text for text, _ in made):
            return made, response, separator
        index_of = dict(reversed(made))
        draft = [(step, index_of.pop(step, None)) for step in steps]
        if split_steps(separator.join(steps), self.prober.split).steps != steps:
            separator = own_separator
        return draft, separator.join(steps), separator

    def _keeps_label(self, wording: Wording, response: str) -> bool:
        old, new = self.answers, stated_answers(response, self.chain.problem)
        if new == old or (len(old) == len(new) == 1 and same_answer(old[0], new[0])):
            return True
        if wording.keeps_answer or self.chain.correct is not False:
            return False
        if len(new) > 1:  # a hedge is wrong, but one that ends on the right answer is a lucky guess
            return not self._is_right(new[-1])
        return bool(self.references) and not self._is_lucky(response)

    def _is_lucky(self, response: str) -> bool:
        """Whether a replacement's one answer is right. With none stated, its last number counts."""
        if _hedges(response):
            return False
        answers = stated_answers(response, self.chain.problem)
        if len(answers) > 1:
            return False
        last = _LAST_NUMBER.search(response[-500:])
        candidates = {*answers, *([last[1].rstrip(",")] if last else [])}
        return any(map(self._is_right, candidates))

    def _is_right(self, answer: str) -> bool:
        return any(matches(answer, right, self.chain.problem) for right in self.references)


# What these say of the source's steps is not true of a variant's.
_ABOUT_STEPS = {"depends_on", "error_steps"}
