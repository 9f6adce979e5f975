"""critic:NAME, a language model that judges each step."""

from collections.abc import Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Literal

from pydantic import Field

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference.llm import dialogue
from rewardvet.inference.llm.asking import RULE_SETTINGS, Answer, Asker, AskingSettings, tally
from rewardvet.inference.llm.critiques import SHAPES, numbered
from rewardvet.inference.llm.prompts import CRITIC_PROMPTS, EXAMPLES
from rewardvet.inference.llm.records import Completion, Message, Prompt
from rewardvet.inference.llm.replies import Unreadable, reply_text
from rewardvet.inference.llm.settings import (
    fingerprint,
    open_model,
    read_settings,
    refuse,
    with_defaults,
)
from rewardvet.inference.llm.templates import choose_template, fill
from rewardvet.inference.llm.trained import find_family
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, step_score, unscored, whole_score
from rewardvet.rewards.layers import Layer
from rewardvet.rewards.names import ModelName

_ALL_STEPS = ("problem", "response", "count", "reference")
_SLOTS = {
    "each-step": ("problem", "response", "step", "number", "reference"),
    "dialogue": ("problem", "step", "number", "reference"),
    "whole": _ALL_STEPS,
} | dict.fromkeys(SHAPES, _ALL_STEPS)


class CriticSettings(AskingSettings):
    """`reply` is the shape that a template file asks for. A built-in prompt is named after its."""

    reply: (
        Literal["each-step", "first-error", "ratings", "critique", "whole", "dialogue"] | None
    ) = None
    examples: int = Field(default=0, ge=0, le=len(EXAMPLES))


class Critic(Layer):
    """Scores each step in [0, 1], by P(yes) or from a generated critique."""

    def __init__(self, name: str, url: str | None, options: ModelOptions) -> None:
        self._name, self._options = str(ModelName("critic", name, url)), options
        settings = read_settings(CriticSettings, options.settings, f"critic:{name}")
        self._family = find_family("critic", name, options.format, settings.prompt)
        if self._family and settings.prompt not in CRITIC_PROMPTS:
            settings = with_defaults(settings, self._family.settings)
        prompt, self._reply = _prompt_and_reply(settings)
        if prompt == "ratings":
            settings = with_defaults(settings, {"examples": 2})  # as PRMBench does
        self.settings = settings
        self._shape = SHAPES.get(self._reply)
        self.template = choose_template(
            prompt, CRITIC_PROMPTS, _SLOTS[self._reply], self._family, settings.system
        )
        self._needs_reference = "reference" in self.template.slots
        self._check(prompt)
        self.model = open_model(name, url, options, settings)
        one_word = self._reply == "each-step" or (self._reply == "whole" and not self._family)
        self._asker = Asker(self.model, settings, reasons=not one_word)
        self._aggregate = options.aggregate or "min"

    @cached_property
    def info(self) -> RewardInfo:
        deciding = ("critic", self._reply, self.template, self._examples, self._aggregate)
        threshold = self._options.threshold
        return RewardInfo(
            name=self._name,
            kind="critic",
            fingerprint=fingerprint(self.model.fingerprint, self.settings, *deciding),
            aggregate=None if self._reply == "whole" else self._aggregate,
            threshold=self._asker.threshold if threshold is None else threshold,
            score_range=(0.0, 1.0),
            needs_reference=self._needs_reference,
            format=self._family.name if self._family else None,
        )

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        answers = iter(self._ask([chain for chain in chains if not self._unfit(chain)]))
        return [
            unscored(why) if (why := self._unfit(chain)) else self._score(chain, next(answers))
            for chain in chains
        ]

    def prompts(self, chain: Chain) -> list[Prompt]:
        """What is asked about a chain. Of a dialogue, only the first turn is known beforehand."""
        if self._reply == "dialogue":
            return [dialogue.opening(self.template, chain)]
        first = 1 if self._reply == "each-step" else len(chain.steps)
        values = (
            self._values(chain.problem, chain.steps[:end]) | {"reference": chain.reference or ""}
            for end in range(first, len(chain.steps) + 1)
        )
        return [self.template.prompt(filled, self._examples) for filled in values]

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        fitting = [chain for chain in chains if not self._unfit(chain)]
        cost = self._asker.cost([prompt for chain in fitting for prompt in self.prompts(chain)])
        if self._reply == "dialogue" and "requests" in cost:
            cost["requests"] = 2 * self.settings.votes * sum(len(c.steps) for c in fitting)
        return cost

    def show_prompt(self, chain: Chain) -> str:
        """With a prompt for each step, the last step's."""
        return self._unfit(chain) or self._asker.show(self.prompts(chain)[-1])

    def _ask(self, chains: Sequence[Chain]) -> list[Answer]:
        if self._reply == "dialogue":
            return dialogue.converse(self._asker, self.template, chains)
        asked = [self.prompts(chain) for chain in chains]
        prompts = [prompt for group in asked for prompt in group]
        if self._shape is None:
            verdicts = iter(self._asker.verdicts(prompts))
            return [_joined(list(islice(verdicts, len(group)))) for group in asked]
        read = self._shape.read

        def read_reply(prompt: Prompt, steps: int, completion: Completion) -> list[float]:
            return read(prompt.prefix + reply_text(completion), steps)

        return [
            tally(votes, partial(read_reply, prompt, len(chain.steps)))
            for chain, prompt, votes in zip(
                chains, prompts, self._asker.replies(prompts), strict=True
            )
        ]

    def _score(self, chain: Chain, answer: Answer) -> Score:
        if isinstance(answer, Unreadable):
            return unscored(str(answer))
        if self._reply == "whole":
            return whole_score(answer[0])
        count = len(chain.steps)
        steps, *others = (tuple(answer[i : i + count]) for i in range(0, len(answer), count))
        channels = dict(zip(self._shape.channels if self._shape else (), others, strict=True))
        return step_score(chain, steps, self._aggregate, channels)

    def _unfit(self, chain: Chain) -> str | None:
        if not chain.steps:
            return "no steps: the response is empty"
        if self._needs_reference and not (chain.reference or "").strip():
            return "no reference: the critic's prompt needs one"
        return None

    def _values(self, problem: str, steps: Sequence[str]) -> dict[str, str]:
        shown = self._shape.show(steps) if self._shape else numbered(steps)
        count = str(len(steps))
        return {
            "problem": problem,
            "response": shown,
            "step": steps[-1],
            "number": count,
            "count": count,
        }

    @cached_property
    def _examples(self) -> tuple[Message, ...]:
        """The worked examples, as earlier turns of the chat."""
        turns = []
        for example in EXAMPLES[: self.settings.examples]:
            word = self.settings.yes if example.correct else self.settings.no
            question = fill(self.template.user, self._values(example.problem, example.steps))
            reply = self._shape.write(example) if self._shape else word[0].upper() + word[1:]
            turns += [
                {"role": "user", "content": question},
                {"role": "assistant", "content": reply},
            ]
        return tuple(turns)

    def _check(self, prompt: str) -> None:
        settings, place = self.settings, self._name
        if not self.template.slots & {"response", "step"}:
            slot = "step" if self._reply == "dialogue" else "response"
            raise InputError(f"{prompt} never shows the steps. Add {{{slot}}}.")
        if self._reply == "whole" and self._options.aggregate:
            raise InputError(f"{place} gives one score for all steps. Leave out --aggregate.")
        if self._shape:
            refuse(settings, ("verdict", "yes", "no"), place, f"on a {self._reply} reply")
        if self._shape or self._reply == "dialogue" or settings.examples:
            refuse(settings, RULE_SETTINGS, place, "where the reply's shape is built in")
        if self._reply == "dialogue" and settings.verdict == "text":
            refuse(settings, ["verdict"], place, "in a dialogue")
        if settings.examples and (self._reply == "dialogue" or self._needs_reference):
            refuse(settings, ["examples"], place, "in a dialogue or with {reference}")


def _prompt_and_reply(settings: CriticSettings) -> tuple[str, str]:
    prompt = settings.prompt or settings.reply or "each-step"
    if prompt not in CRITIC_PROMPTS and settings.prompt is None:
        raise InputError(f"reply={prompt} has no built-in prompt. Add --set prompt=FILE.")
    if prompt in CRITIC_PROMPTS and settings.reply not in (None, prompt):
        raise InputError(f"The prompt {prompt} asks for its own kind of reply. Leave out reply.")
    return prompt, prompt if prompt in CRITIC_PROMPTS else settings.reply or "each-step"


def _joined(verdicts: Sequence[Answer]) -> Answer:
    """The steps' verdicts side by side. One that is missing leaves the whole chain unscored."""
    values = []
    for verdict in verdicts:
        if isinstance(verdict, Unreadable):
            return verdict
        values += verdict
    return values


def load(name: str, url: str | None, options: ModelOptions) -> Critic:
    return Critic(name, url, options)
