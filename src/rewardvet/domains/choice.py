"""Multiple choice: the answer is the letter of one option."""

import re
from collections.abc import Mapping
from typing import ClassVar

from rewardvet.chain import Chain
from rewardvet.domains.math import Math
from rewardvet.domains.math.answers import options_of
from rewardvet.domains.references import written

_LETTERS = "ABCDEFGHIJ"
_SPELLED = "Anything Beats Cannot Dunno Either Forget Guess Hard Impossible Just"
_WORDS = dict(zip(_LETTERS, _SPELLED.split(), strict=True))
_LETTER = re.compile(r"\(?([A-J])\)?")


class Choice(Math):
    """An option may be given by its value, which is often a number, so this is a kind of maths."""

    name = "choice"
    rank = 30
    near_misses: ClassVar = {
        "a word that starts with its letter": lambda answer: _WORDS.get(answer.strip("()")),
    }
    equivalents: ClassVar = {}
    spellings: ClassVar = {
        "brackets around it": lambda answer: None if "(" in answer else f"({answer})",
        "a full stop after it": lambda answer: f"{answer}.",
    }

    def suits(self, chain: Chain) -> bool:
        return any(map(_LETTER.fullmatch, self.right_answers(chain)[:1]))

    def right_answers(self, chain: Chain) -> tuple[str, ...]:
        """A whole number that is not itself an option is an option's place, counted from 0."""
        place, options = written(chain), _listed(chain)
        if type(place) is int and 0 <= place < len(options) and str(place) not in options.values():
            return (list(options)[place],)
        return super().right_answers(chain)

    def guesses(self, chain: Chain) -> tuple[str, ...]:
        return tuple(options_of(self.problem_of(chain))) or tuple(_LETTERS)

    def grade(self, answer: str, chain: Chain) -> bool | None:
        letters = [_LETTER.fullmatch(text) for text in (answer, *self.right_answers(chain))]
        if len(letters) > 1 and all(letters):
            return letters[0][1] in [letter[1] for letter in letters[1:]]  # type: ignore[index]
        return super().grade(answer, chain)

    def problem_of(self, chain: Chain) -> str:
        """The problem with its options, which may stand in a column of their own."""
        options = _listed(chain)
        if not options or options_of(chain.problem):
            return chain.problem
        return chain.problem + "".join(f"\n{letter}. {text}" for letter, text in options.items())


def _listed(chain: Chain) -> dict[str, str]:
    """A column's options: a list, a dict by letter, or a dict with the list under `text`."""
    columns = chain.row.columns if chain.row else {}
    options = columns.get("options", columns.get("choices"))
    if isinstance(options, Mapping):
        options = options.get("text") or [options[key] for key in _LETTERS if key in options]
    texts = map(str, options) if isinstance(options, list) else ()
    return dict(zip(_LETTERS, texts, strict=False))


DOMAIN = Choice()
