"""judge:NAME, a language model that compares a response with the reference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

from rewardvet.chain import Chain
from rewardvet.domains.grading import stated_answers
from rewardvet.errors import InputError
from rewardvet.inference.llm.asking import Asker, AskingSettings
from rewardvet.inference.llm.prompts import DEFAULT_JUDGE_PROMPT, JUDGE_PROMPTS
from rewardvet.inference.llm.records import Prompt
from rewardvet.inference.llm.replies import Unreadable
from rewardvet.inference.llm.settings import fingerprint, open_model, read_settings, with_defaults
from rewardvet.inference.llm.templates import choose_template
from rewardvet.inference.llm.trained import find_family
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, unscored, whole_score
from rewardvet.rewards.layers import Layer
from rewardvet.rewards.names import ModelName

_SLOTS = ("problem", "response", "reference", "answer")
_COT = {"votes": 5, "temperature": 0.2}  # as in "One Token to Fool LLM-as-a-Judge"


class JudgeSettings(AskingSettings):
    """`response` says how much of the response fills its slot."""

    response: Literal["whole", "last-step", "last-line"] = "whole"


class Judge(Layer):
    """Scores a response by P(yes), or by the share of votes for yes.

    For a local judge, `model.pair(judge.prompt(chain), at_once=True)` gives the ids that are scored
    and `model.encoder.verdict_ids(judge.words)` the ids that are read.
    """

    def __init__(self, name: str, url: str | None, options: ModelOptions) -> None:
        if options.aggregate:
            raise InputError(f"judge:{name} gives no step scores. Leave out --aggregate.")
        settings = read_settings(JudgeSettings, options.settings, f"judge:{name}")
        family = find_family("judge", name, options.format, settings.prompt)
        prompt = settings.prompt or DEFAULT_JUDGE_PROMPT
        if prompt == "cot" and settings.temperature != 0:
            settings = with_defaults(settings, _COT)
        elif family and prompt not in JUDGE_PROMPTS:
            settings = with_defaults(settings, family.settings)
        self.settings = settings
        self.template = choose_template(prompt, JUDGE_PROMPTS, _SLOTS, family, settings.system)
        if not self.template.slots & {"response", "answer"}:
            raise InputError(f"{prompt} never shows the response. Add {{response}} or {{answer}}.")
        self.model = open_model(name, url, options, settings)
        self._asker = Asker(self.model, settings, reasons=prompt == "cot")
        self.words = self._asker.words
        self._info = RewardInfo(
            name=str(ModelName("judge", name, url)),
            kind="judge",
            threshold=self._asker.threshold if options.threshold is None else options.threshold,
            score_range=(0.0, 1.0),
            needs_reference="reference" in self.template.slots,
            format=family.name if family else None,
        )

    @cached_property
    def info(self) -> RewardInfo:
        deciding = fingerprint(self.model.fingerprint, self.settings, "judge", self.template)
        return replace(self._info, fingerprint=deciding)

    def prompt(self, chain: Chain) -> Prompt:
        response = chain.response
        if self.settings.response == "last-step" and chain.steps:
            response = chain.steps[-1]
        elif self.settings.response == "last-line" and response.strip():
            response = response.rstrip().splitlines()[-1]
        values = {"problem": chain.problem, "response": response}
        values["reference"] = chain.reference or ""
        if "answer" in self.template.slots:
            values["answer"] = " or ".join(stated_answers(response, chain.problem)) or "None"
        return self.template.prompt(values)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        answers = iter(self._asker.verdicts(self._prompts(chains)))
        missing = Unreadable("no reference: the judge's prompt needs one")
        found = [next(answers) if self._can_judge(chain) else missing for chain in chains]
        return [unscored(str(a)) if isinstance(a, Unreadable) else whole_score(a[0]) for a in found]

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        return self._asker.cost(self._prompts(chains))

    def show_prompt(self, chain: Chain) -> str:
        return self._asker.show(self.prompt(chain))

    def as_first_released(self, chain: Chain, score: Score) -> bool:
        return "answer" not in self.template.slots  # answers are read better since

    def _prompts(self, chains: Sequence[Chain]) -> list[Prompt]:
        return [self.prompt(chain) for chain in chains if self._can_judge(chain)]

    def _can_judge(self, chain: Chain) -> bool:
        return not self._info.needs_reference or bool((chain.reference or "").strip())


def load(name: str, url: str | None, options: ModelOptions) -> Judge:
    return Judge(name, url, options)
