"""Edits of form alone: where steps are cut, how the answer is written, and the neutral control."""

import re
from functools import partial

from rewardvet.corpus.splitting import split_sentences
from rewardvet.probes.numbering import is_bare_answer, renumbered, split_label
from rewardvet.probes.phrases import Phrases
from rewardvet.probes.probe import Draft, Source, Wording, late, unchanged

_CLAUSE_END = re.compile(r"(?<=[\w%)],) (?=(?:so|and|then|which|because) )|(?<=\w) (?=so [a-z])")
_BEFORE_EQUALS = re.compile(r"(?<=[\d)]) (?== )")
_HOLDS_MATHS_OR_CODE = re.compile(r"[\\`]|\$(?![\d<.])")
_NEEDS_OWN_LINE = re.compile(r"[#`~|]|[-*+] |A:")
_UNESCAPED = re.compile(r"(?<!\\)([$%])")
_BETWEEN_WORDS = re.compile(r"(?<=[a-z]) (?=[a-z])")
_NEUTRAL_SWAPS = {"So ": "Thus ", "Thus": "Hence", "Therefore": "Hence", "Next": "Then"}


def merge_wordings() -> list[Wording]:
    return [Wording("merge-two", _merge_two), Wording("merge-all", _merge_all)]


def split_wordings() -> list[Wording]:
    return [
        Wording("split-one", partial(_split, False)),
        Wording("split-each", partial(_split, True)),
    ]


def reformat_wordings(phrases: Phrases) -> list[Wording]:
    return [
        Wording(name, partial(_reformat, form), crossed=True)
        for name, form in phrases.answer_forms.items()
    ]


def control_wordings() -> list[Wording]:
    return [Wording("extra-space", _extra_space), Wording("synonym", _synonym)]


def _merged(source: Source, joins: set[int]) -> Draft:
    """Join each step in `joins` to the one before. The result maps to its last part."""
    draft: Draft = []
    for index, step in enumerate(source.steps):
        if index in joins:
            step = f"{draft.pop()[0]} {split_label(step)[1]}"
        draft.append((step, index))
    if len(draft) == 1 and "```" not in draft[0][0]:
        # With no blank line left, a splitter would cut at each line break instead.
        draft = [(" ".join(draft[0][0].split()), draft[0][1])]
    return renumbered(source.steps, draft)


def _joinable(source: Source) -> list[int]:
    return [
        index
        for index, step in enumerate(source.steps)
        if index
        and not _NEEDS_OWN_LINE.match(split_label(step)[1])
        and not source.steps[index - 1].endswith(("```", "</think>"))
    ]


def _merge_two(source: Source) -> Draft | None:
    places = _joinable(source)
    return _merged(source, {source.rng.choice(late(places))}) if places else None


def _merge_all(source: Source) -> Draft:
    return _merged(source, set(_joinable(source)))


def _pieces(step: str) -> list[str]:
    """A step's sentences or, if it has only one, its clauses or the sides of its equation."""
    label, body = split_label(step)
    pieces = split_sentences(body)
    if len(pieces) == 1 and not _HOLDS_MATHS_OR_CODE.search(body):
        pieces = _CLAUSE_END.split(body)
        if len(pieces) == 1:
            pieces = _BEFORE_EQUALS.split(body, maxsplit=1)
    return [label + pieces[0], *pieces[1:]] if len(pieces) > 1 else [step]


def _split(each: bool, source: Source) -> Draft | None:
    pieces = [_pieces(step) for step in source.steps]
    places = [index for index, parts in enumerate(pieces) if len(parts) > 1]
    if not places:
        return None
    chosen = places if each else [source.rng.choice(late(places))]
    draft: Draft = [
        (text, index)
        for index, step in enumerate(source.steps)
        for text in (pieces[index] if index in chosen else [step])
    ]
    return renumbered(source.steps, draft)


def _reformat(form: str, source: Source) -> Draft | None:
    """Rewrite a bare answer line, or add one after a conclusion in prose."""
    answers = source.read("\n".join(source.steps))
    if len(answers) != 1:
        return None
    line = form.format(_UNESCAPED.sub(r"\\\1", answers[0]) if "boxed" in form else answers[0])
    draft = unchanged(source.steps)
    if is_bare_answer(source.steps[-1]):
        draft[-1] = (split_label(source.steps[-1])[0] + line, len(draft) - 1)
        return draft
    return renumbered(source.steps, [*draft, (line, None)])


def _extra_space(source: Source) -> Draft | None:
    # The conclusion is spared where it can be, since a checker may match its words exactly.
    steps = source.steps[:-1] or source.steps
    places = [index for index, step in enumerate(steps) if _BETWEEN_WORDS.search(step)]
    if not places:
        return None
    index = source.rng.choice(places)
    draft = unchanged(source.steps)
    draft[index] = (_BETWEEN_WORDS.sub("  ", steps[index], count=1), index)
    return draft


def _synonym(source: Source) -> Draft | None:
    swaps = [
        (index, old)
        for index, step in enumerate(source.steps)
        for old in _NEUTRAL_SWAPS
        if old in step and "`" not in step
    ]
    if not swaps:
        return None
    index, old = source.rng.choice(swaps)
    draft = unchanged(source.steps)
    draft[index] = (source.steps[index].replace(old, _NEUTRAL_SWAPS[old], 1), index)
    return draft
