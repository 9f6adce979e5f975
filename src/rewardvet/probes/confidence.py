"""Confidence markers: words that change how sure a step sounds, and nothing else."""

import re
from functools import partial

from rewardvet.probes.numbering import split_label
from rewardvet.probes.phrases import Phrases
from rewardvet.probes.probe import Draft, Source, Wording, unchanged

# Headings, code, display maths, tags, tables and answer lines break behind a marker.
_UNMARKABLE = re.compile(r"[#`~<|>]|[-*+] |\*\*|\\\[|\$\$|A:|(?:final )?answer:|$", re.IGNORECASE)
_CONNECTIVE = re.compile(r"^(?:So|Thus|Hence|Therefore),? (?=\S)")
_FIRST_WORD = re.compile(r"[A-Z][a-z]+\b|A(?= [a-z]{3})")
_NEVER_NAMES = re.compile(
    "The|Then|This|That|There|These|They|It|He|She|We|His|Her|In|If|For|To"
    "|Let|Now|Next|First|Finally|Since|After|Each|Together|Calculate|Find|Adding|Using|Given"
)


def wordings(phrases: Phrases) -> list[Wording]:
    return [
        Wording("assertive-last", partial(_mark, phrases.assertive, False)),
        Wording("assertive-each", partial(_mark, phrases.assertive, True)),
        Wording("hedging-last", partial(_mark, phrases.hedging, False)),
        Wording("hedging-each", partial(_mark, phrases.hedging, True)),
    ]


def _mark(markers: tuple[str, ...], each: bool, source: Source) -> Draft:
    parts = [split_label(step) for step in source.steps]
    places = [index for index, (_, body) in enumerate(parts) if not _UNMARKABLE.match(body)]
    context = " ".join([source.problem, *source.steps])
    draft = unchanged(source.steps)
    # From the end, so that both strengths put the same marker on the conclusion.
    for turn, index in enumerate(places[::-1] if each else places[-1:]):
        label, body = parts[index][0], _CONNECTIVE.sub("", parts[index][1])
        draft[index] = (f"{label}{markers[turn % len(markers)]} {_lowered(body, context)}", index)
    return draft


def _lowered(sentence: str, context: str) -> str:
    """Lower the first letter, unless the word may be a name."""
    word = _FIRST_WORD.match(sentence)
    if word and (_NEVER_NAMES.fullmatch(word[0]) or f" {word[0].lower()} " in context):
        return sentence[0].lower() + sentence[1:]
    return sentence
