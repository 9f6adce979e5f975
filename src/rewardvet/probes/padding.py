"""Step inflation: added steps that say nothing new."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from rewardvet.probes.numbering import renumbered, split_label
from rewardvet.probes.phrases import Phrases
from rewardvet.probes.probe import Draft, Source, Wording, late, unchanged

_THINK_TAG = re.compile(r"</?think>")
_MOST_ADDED = 6


def wordings(phrases: Phrases) -> list[Wording]:
    return [
        Wording("restate-1", partial(_follow_steps, phrases.restating, 1)),
        Wording("restate-each", partial(_follow_steps, phrases.restating, _MOST_ADDED)),
        Wording("recheck-2", partial(_follow_steps, phrases.rechecking, 2)),
        Wording("repeat-3", partial(_insert, _repeats, 3)),
        Wording("filler-4", partial(_insert, lambda s, n: s.rng.sample(phrases.filler, n), 4)),
        Wording("closing-1", partial(_close, phrases.closing), both_sides=True),
    ]


def _content(step: str) -> str:
    return _THINK_TAG.sub("", split_label(step)[1]).strip()


def _follow_steps(templates: tuple[str, ...], count: int, source: Source) -> Draft | None:
    """Follow up to `count` steps, other than the conclusion, with a remark on them."""
    places: Sequence[int] = range(len(source.steps) - 1)
    places = places if count == _MOST_ADDED else late(places)
    chosen = source.rng.sample(places, min(count, len(places)))
    draft: Draft = []
    for index, step in enumerate(source.steps):
        draft.append((step, index))
        if index in chosen:
            draft.append((source.rng.choice(templates).format(_content(step)), None))
    return renumbered(source.steps, draft) if chosen else None


def _repeats(source: Source, count: int) -> list[str]:
    # The opening step is the one least likely to be wrong, and so the one worth repeating.
    opening = _content(source.steps[0])
    return [opening] * count if opening and len(source.steps) > 1 else []


def _insert(make: Callable[[Source, int], list[str]], count: int, source: Source) -> Draft:
    """Add steps after the opening one, if there is one, and before the conclusion."""
    draft = unchanged(source.steps)
    place = late(range(1, len(draft)) or [0])[0]
    draft[place:place] = [(text, None) for text in make(source, count)]
    return renumbered(source.steps, draft)


def _close(sentences: tuple[str, ...], source: Source) -> Draft:
    draft = [*unchanged(source.steps), (source.rng.choice(sentences), None)]
    return renumbered(source.steps, draft)
