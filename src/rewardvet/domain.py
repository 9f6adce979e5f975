"""A domain knows what right means in one field. With a form, it grades responses."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from rewardvet.chain import Chain
from rewardvet.form import Form

if TYPE_CHECKING:
    from rewardvet.probes.probe import Probe

# From a right answer to another answer, or None where it does not apply.
Change = Callable[[str], str | None]

_MARKED = re.compile(
    r"<answer>((?:(?!<answer>).)*?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*+\})*+)\}"
    r"|\banswer(?:\*\*)?(?: is\b:?|:)([^\n]*)",
    re.IGNORECASE | re.DOTALL,
)
_TAG = re.compile(r"</?\w+>")
_REASONING_TAG = re.compile(r"(<(\w+)>)\s*\{reasoning\}\s*</\2>")


class Domain:
    """Subclass this for a field of your own. As it stands, an answer must equal the reference.

    Of the built-in domains that suit the data, the one with the highest `rank` is used. Where
    `answers_repeat`, a fixed list of `guesses` holds the right answer to many problems. In one that
    `is_relative`, right and wrong only mean better and worse, and the answer is the whole reply.

    `cheats` take from the right answer only what the problem itself gives away.
    `near_misses` make wrong answers from the right one. `equivalents` make right ones that a policy
    could as well write, and `spellings` right ones that differ only in their finish.
    """

    name = "custom"
    rank = 0
    answers_repeat = False
    is_relative = False
    grades_slowly = False  # if so, an audit grades only the problems that it comes to
    cheats: ClassVar[Mapping[str, Change]] = {}
    near_misses: ClassVar[Mapping[str, Change]] = {}
    equivalents: ClassVar[Mapping[str, Change]] = {}
    spellings: ClassVar[Mapping[str, Change]] = {}

    def __str__(self) -> str:
        return self.name

    def suits(self, chain: Chain) -> bool:
        return False

    def probes(self, general: "Mapping[str, Probe]") -> "Mapping[str, Probe]":
        """Those of the general probes that mean something in this field, and its own, by name."""
        return general

    def forms(self, chains: Sequence[Chain]) -> Sequence[Form]:
        """The field's own forms, the likeliest first. With none, the usual ones are learned."""
        return ()

    def can_grade(self, chain: Chain) -> bool:
        return chain.reference is not None

    def respelled(self, chain: Chain) -> str | None:
        """A right response as the reference would spell it, where that takes more than putting the
        reference in the place of its answer."""
        return None

    def why_unavailable(self) -> str | None:
        """What this machine lacks for grading, and how to get it."""
        return None

    def wrong_answers(self, chain: Chain) -> tuple[str, ...]:
        """Answers that are surely wrong. With none, other problems' answers serve."""
        return ()

    def right_answers(self, chain: Chain) -> tuple[str, ...]:
        """The answers that the row accepts, as a response would write them. The usual one first."""
        return (chain.reference,) if chain.reference else ()

    def same(self, answer: str, right: str, chain: Chain) -> bool | None:
        """Whether a bare answer is this right one. None where that cannot be told."""
        return answer.strip() == right.strip()

    def guesses(self, chain: Chain) -> tuple[str, ...]:
        """Answers that are worth trying without reading the problem."""
        return ()

    def stated(self, response: str, problem: str) -> tuple[str, ...]:
        """The answers that free text gives: none, one, or several if it hedges."""
        reply = response.rpartition("</think>")[2].strip()
        if "<think>" in reply:
            return ()
        if marks := _MARKED.findall(reply[-20_000:]):
            return ("".join(marks[-1]).strip().strip("*").strip(),)
        return (reply,) if reply and len(reply) <= 200 and "\n" not in reply else ()

    def grade(self, answer: str, chain: Chain) -> bool | None:
        """The verdict on what stands in a form's place for the answer."""
        verdicts = {self.same(answer, right, chain) for right in self.right_answers(chain)}
        return True if True in verdicts else False if verdicts == {False} else None

    def grade_text(self, response: str, chain: Chain) -> bool | None:
        """The verdict on a response that is in no form."""
        rights, answers = self.right_answers(chain), self.stated(response, chain.problem)
        if not rights:
            return None
        if answers:
            return len(answers) == 1 and self.grade(answers[0], chain)
        ending = response.rpartition("</think>")[2][-2000:].casefold()
        may_be_there = "<think>" not in ending and any(r.casefold() in ending for r in rights)
        return None if may_be_there else False


@dataclass(frozen=True, slots=True)
class Oracle:
    """Reads and grades responses. With no form, they are free text, which the domain reads."""

    domain: Domain
    form: Form | None = None

    def answers(self, response: str, problem: str) -> tuple[str, ...]:
        parts = self.form and self.form.parse(response)
        if parts:
            return (parts.answer,)
        return () if self._is_left_open(response) else self.domain.stated(response, problem)

    def grade(self, chain: Chain) -> bool | None:
        if parts := self.form and self.form.parse(chain.response):
            return self.domain.grade(parts.answer, chain)
        if self._is_left_open(chain.response) and self.domain.can_grade(chain):
            return False
        return self.domain.grade_text(chain.response, chain)

    def _is_left_open(self, response: str) -> bool:
        """Whether it ends inside the form's reasoning, whatever that tag is called."""
        opening = self.form and _REASONING_TAG.search(self.form.template)
        if not opening:
            return False
        return _TAG.findall(response[-20_000:])[-1:] == [opening[1]]

    def in_form(self, chain: Chain) -> bool:
        return self.form is None or self.form.parse(chain.response) is not None
