"""GenPRM's protocol: a turn for each step, with an analysis and then a verdict.

Its makers let the model check its analysis by writing Python, which they run. Here the reply is
stopped before that part, and nothing that a model writes is run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rewardvet.chain import Chain
from rewardvet.inference.llm.asking import Answer, Asker, tally
from rewardvet.inference.llm.records import Message, Prompt
from rewardvet.inference.llm.replies import Unreadable, reply_text
from rewardvet.inference.llm.templates import Template, fill

_END_OF_ANALYSIS = "</analyze>"
_BOX = "\\boxed{"
_BEFORE_VERDICT = f"{_END_OF_ANALYSIS}\n<output>\n**Judgement**: ${_BOX}"
_AFTER_VERDICT = "}$\n</output>\n"


@dataclass(slots=True)
class _Conversation:
    chain: Chain
    vote: int
    history: tuple[Message, ...] = ()
    scores: list[float] = field(default_factory=list)
    failure: Unreadable | None = None

    def result(self) -> list[float]:
        if self.failure:
            raise self.failure
        return self.scores


def opening(template: Template, chain: Chain) -> Prompt:
    """The first turn, which is the only one that shows the problem."""
    return template.prompt(_values(chain, 0))


def converse(asker: Asker, template: Template, chains: Sequence[Chain]) -> list[Answer]:
    """Step scores for each chain. All conversations take their next turn in one batch."""
    groups = [[_Conversation(c, vote) for vote in range(asker.settings.votes)] for c in chains]
    waiting = [talk for group in groups for talk in group]
    while waiting := [t for t in waiting if not t.failure and len(t.scores) < len(t.chain.steps)]:
        _take_turn(asker, template, waiting)
    return [tally(group, _Conversation.result) for group in groups]


def _take_turn(asker: Asker, template: Template, talks: Sequence[_Conversation]) -> None:
    prompts = [asker.seeded(_next_prompt(template, talk), talk.vote) for talk in talks]
    sampling = replace(asker.sampling, stop=(_END_OF_ANALYSIS, "<verify>", "<output>"))
    analysed: list[tuple[_Conversation, Prompt]] = []
    for talk, prompt, analysis in zip(
        talks, prompts, asker.model.generate(prompts, sampling), strict=True
    ):
        try:
            written = prompt.prefix + reply_text(analysis) + _BEFORE_VERDICT
            analysed.append((talk, replace(prompt, prefix=written)))
        except Unreadable as failure:
            talk.failure = failure
    verdicts = asker.choose([prompt for _, prompt in analysed])
    for (talk, prompt), verdict in zip(analysed, verdicts, strict=True):
        try:
            talk.scores += asker.chosen(replace(verdict, text=_BOX + verdict.text))
        except Unreadable as failure:
            talk.failure = failure
            continue
        word = (asker.words.yes if talk.scores[-1] > 0.5 else asker.words.no).capitalize()
        said = {"role": "assistant", "content": prompt.prefix + word + _AFTER_VERDICT}
        talk.history = (*prompt.messages, said)


def _next_prompt(template: Template, talk: _Conversation) -> Prompt:
    index = len(talk.scores)
    if index == 0:
        return opening(template, talk.chain)
    step = {"role": "user", "content": talk.chain.steps[index]}
    return Prompt((*talk.history, step), fill(template.prefix, _values(talk.chain, index)))


def _values(chain: Chain, index: int) -> dict[str, str]:
    values = {"problem": chain.problem, "step": chain.steps[index], "number": str(index + 1)}
    return values | {"reference": chain.reference or ""}
