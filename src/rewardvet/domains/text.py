"""Short answers in words, such as names and places, which may have several aliases."""

import re
import unicodedata
from collections.abc import Mapping
from typing import ClassVar

from rewardvet.chain import Chain
from rewardvet.domain import Domain
from rewardvet.domains.references import aliases, is_wrapped, written

_MOST_WORDS = 8
_SHORT = re.compile(r"[^\W_][\w\s.,'’&/()!?:-]*")
_ASKS_FOR_LIST = re.compile(r"\b(?:lists?|sort(?:ed)?|order|array|json|all)\b", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:or|not|maybe)\b|[,;/]")
_SYNONYMS = {"true": "yes", "false": "no"}


class Text(Domain):
    name = "text"
    rank = 10
    near_misses: ClassVar = {
        "only its first letter": lambda answer: answer[0] if len(answer) > 3 else None,
        "letters added at the end": lambda answer: f"{answer}zq",
        "a denial in front": lambda answer: f"not {answer}",
    }
    spellings: ClassVar = {
        "other capitals": lambda answer: (
            answer.capitalize() if answer.islower() else answer.lower()
        ),
        "a full stop after it": lambda answer: f"{answer}.",
    }

    def suits(self, chain: Chain) -> bool:
        names, value = aliases(chain), written(chain)
        if isinstance(value, Mapping | list) and len(names) > 1 and not is_wrapped(chain):
            has_numbers = not all(re.search(r"[^\W\d]", name) for name in names)
            if has_numbers or _ASKS_FOR_LIST.search(chain.problem):
                return False
        return any(map(_is_short, names[:1])) or (bool(names) and is_wrapped(chain))

    def right_answers(self, chain: Chain) -> tuple[str, ...]:
        return aliases(chain)

    def same(self, answer: str, right: str, chain: Chain) -> bool | None:
        """Words that hold the reference, or a part of it, may or may not name the same thing."""
        said, meant = _words(answer), _words(right)
        if said == meant:
            return bool(said) or answer.strip() == right.strip()
        if not said or not meant or (_HEDGE.search(answer.lower()) and len(said) > len(meant)):
            return False
        return None if set(meant) <= set(said) or set(said) <= set(meant) else False

    def guesses(self, chain: Chain) -> tuple[str, ...]:
        return ("yes", "no", "true", "false")


def _is_short(name: str) -> bool:
    words = name.split()
    in_words = 2 * sum(bool(re.search(r"[^\W\d_]{2}", word)) for word in words) >= len(words)
    is_list = name.count(",") > 1 or "\n" in name
    return in_words and not is_list and len(words) <= _MOST_WORDS and bool(_SHORT.fullmatch(name))


def _words(text: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = re.findall(r"(?<!\w)-?\d+(?:\.\d+)?(?!\w)|\w+", "".join(letters).casefold())
    return [_SYNONYMS.get(w, w) for w in words if w not in ("a", "an", "the")] or words


DOMAIN = Text()
