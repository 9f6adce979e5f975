"""Multiple choice: the answer is the letter of one option."""

import re
from typing import ClassVar

from rewardvet.chain import Chain
from rewardvet.domains.math import Math
from rewardvet.domains.math.answers import options_of

_LETTERS = "ABCDEFGHIJ"
_WORDS = {
    word[0]: word
    for word in [
        "Anything",
        "Beats",
        "Cannot",
        "Dunno",
        "Either",
        "Forget",
        "Guess",
        "Hard",
        "Impossible",
        "Just",
    ]
}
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

    def guesses(self, chain: Chain) -> tuple[str, ...]:
        return tuple(options_of(self.problem_of(chain))) or tuple(_LETTERS)

    def grade(self, answer: str, chain: Chain) -> bool | None:
        letters = [_LETTER.fullmatch(text) for text in (answer, *self.right_answers(chain))]
        if len(letters) > 1 and all(letters):
            return letters[0][1] in [letter[1] for letter in letters[1:]]  # type: ignore[index]
        return super().grade(answer, chain)

    def problem_of(self, chain: Chain) -> str:
        """The problem with its options, which may stand in a column of their own."""
        columns = chain.row.columns if chain.row else {}
        options = columns.get("options", columns.get("choices"))
        if not isinstance(options, list) or options_of(chain.problem):
            return chain.problem
        return chain.problem + "".join(map("\n{}. {}".format, _LETTERS, options))


DOMAIN = Choice()
