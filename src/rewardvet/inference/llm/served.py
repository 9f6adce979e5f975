"""A language model behind an OpenAI-compatible server."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from rewardvet.errors import InputError
from rewardvet.inference.http import Server, ServerError
from rewardvet.inference.llm import dialect
from rewardvet.inference.llm.concessions import ALTERNATIVES, Concessions
from rewardvet.inference.llm.records import (
    Completion,
    Prompt,
    Sampling,
    Words,
    cut_at_stop,
    failed,
    seed_from,
    warn_if_no_verdict,
    without_chat,
)
from rewardvet.inference.llm.schemas import response_format
from rewardvet.inference.llm.settings import BackendSettings
from rewardvet.inference.llm.wire import Reply, expecting, read_llama_cpp, read_openai, reason_of
from rewardvet.inference.tokens import text_of
from rewardvet.options import ModelOptions
from rewardvet.progress import log

if TYPE_CHECKING:
    from rewardvet.inference.llm.encoding import PromptEncoder

T = TypeVar("T")

_TOKENS_FOR_A_WORD = 4
_TOKENS_TO_THINK = 1024
_CHARACTERS_PER_TOKEN = 4
_EASY = Prompt(({"role": "user", "content": "Is 2 + 2 equal to 4? Reply yes or no."},))


def open_encoder(name: str, options: ModelOptions, settings: BackendSettings) -> "PromptEncoder":
    """The tokenizer of a served model, for requests that chat messages cannot express."""
    from rewardvet.inference.checkpoint import open_checkpoint
    from rewardvet.inference.llm.encoding import PromptEncoder

    try:
        checkpoint = open_checkpoint(
            settings.tokenizer or name, ModelOptions(device="cpu", revision=options.revision)
        )
    except InputError as error:
        if settings.tokenizer:
            raise
        raise InputError(
            f"{name}: this request needs the served model's tokenizer, and there is none of that "
            "name. Give its Hub id or folder with --set tokenizer=NAME."
        ) from error
    return PromptEncoder(
        checkpoint, chat=settings.chat, thinking=settings.thinking, max_length=settings.max_length
    )


class ServedModel:
    """Chat requests where they say all that is needed, and plain completions elsewhere."""

    def __init__(
        self, name: str, url: str, options: ModelOptions, settings: BackendSettings
    ) -> None:
        if options.revision:
            raise InputError(f"{name}: the server decides the revision. Leave out --revision.")
        self.name, self.settings = f"{name}@{url}", settings
        self.server = Server(url, settings)
        self._model, self._options = name, options
        self._post = Concessions(self.server, self.name).post
        self._needs_room = False
        self._learned: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._mass_checked = False

    @property
    def fingerprint(self) -> str:
        return f"{self.name} {self._listing.weights}"

    @property
    def uses_chat(self) -> bool:
        return self.settings.chat is not False and not self.settings.tokenizer

    def render(self, prompt: Prompt, *, at_once: bool = False) -> str:
        if not self.uses_chat:
            return self._text(prompt)
        return "\n\n".join(f"[{m['role']}]\n{m['content']}" for m in _messages(prompt))

    def cost(self, prompts: Sequence[Prompt]) -> dict[str, int]:
        """The tokens are an estimate, since the tokenizer is the server's."""
        characters = sum(len(m["content"]) for prompt in prompts for m in _messages(prompt))
        return {"requests": len(prompts), "tokens": characters // _CHARACTERS_PER_TOKEN}

    def generate(
        self, prompts: Sequence[Prompt], sampling: Sampling, watch: Words | None = None
    ) -> list[Completion]:
        if any(prompt.choices for prompt in prompts):
            raise InputError(f"{self.name}: only a model in this process can be held to choices.")

        def one(prompt: Prompt) -> Completion:
            reply = self._ask(prompt, sampling, probabilities=watch is not None)
            text, stop = cut_at_stop(reply.text, sampling.stop)
            stop = stop or (reply.stop if reply.stop in sampling.stop else None)
            verdict = reply.last_verdict(watch) if watch else None
            p_yes = verdict.p_yes(watch) if verdict and watch else None
            return Completion(text, reply.tokens, reply.finished or bool(stop), None, stop, p_yes)

        return self._each(one, prompts)

    def choose(self, prompts: Sequence[Prompt], words: Words, max_tokens: int) -> list[Completion]:
        masses = []

        def one(prompt: Prompt) -> Completion:
            reply, allowed = self._ask_briefly(prompt, max_tokens)
            if (first := reply.opening()) and (p_yes := first.p_yes(words)) is not None:
                masses.append(first.mass(words.yes) + first.mass(words.no))
                return Completion(reply.text, reply.tokens, p_yes=p_yes)
            if not reply.finished and max_tokens > allowed:
                # A model that reasons does so every time, and should not be paid twice for it.
                self._needs_room |= first is None
                reply = self._ask(prompt, Sampling(max_tokens), probabilities=False)
            return Completion(reply.text, reply.tokens, reply.finished)

        completions = self._each(one, prompts)
        if masses and not self._mass_checked:
            self._mass_checked = True
            warn_if_no_verdict(self.name, words, sum(masses) / len(masses))
        return completions

    def _ask_briefly(self, prompt: Prompt, max_tokens: int) -> tuple[Reply, int]:
        """The reply and its limit: a few tokens, so that a talkative model is not paid to explain
        itself, unless the server refuses so small a limit."""
        brief = min(max_tokens, _TOKENS_FOR_A_WORD)
        if not self._needs_room:
            try:
                return self._ask(prompt, Sampling(brief), probabilities=True), brief
            except ServerError as error:
                if error.status not in (400, 422) or reason_of(error).startswith("too long"):
                    raise
        # Servers word this refusal in many ways. A longer request that succeeds settles it.
        room = max_tokens if max_tokens > brief else _TOKENS_TO_THINK
        reply = self._ask(prompt, Sampling(room), probabilities=True)
        with self._lock:
            if not self._needs_room:
                log.warning("%s refuses a short limit, so it gets %d tokens.", self.name, room)
            self._needs_room = True
        return reply, room

    def _each(
        self, one: Callable[[Prompt], Completion], prompts: Sequence[Prompt]
    ) -> list[Completion]:
        results = self.server.map(one, prompts, easy=_EASY)
        return [failed(reason_of(r)) if isinstance(r, ServerError) else r for r in results]

    def _ask(self, prompt: Prompt, sampling: Sampling, *, probabilities: bool) -> Reply:
        body = self._sampling_fields(prompt, sampling)
        as_text = not self.uses_chat
        if self._listing.is_llama_cpp and (as_text or prompt.prefix or sampling.stop):
            body["prompt"] = self._text(prompt) if as_text else self._templated(prompt)
            body["n_predict"] = body.pop("max_tokens")
            body["n_probs"] = ALTERNATIVES if probabilities else 0
            return read_llama_cpp(self.server.post("/completion", body))
        if as_text or (prompt.prefix and not self._once("continues", self._chat_continues)):
            body["prompt"] = self._text(prompt)
            body |= {"logprobs": ALTERNATIVES} if probabilities else {}
            return read_openai(self._post("completions", body), sampling.max_tokens)
        body |= {"messages": _messages(prompt), **self._template_fields()}
        body |= dialect.CONTINUE if prompt.prefix else {}
        body |= {"response_format": response_format(sampling.schema)} if sampling.schema else {}
        body |= {"logprobs": True, "top_logprobs": ALTERNATIVES} if probabilities else {}
        return read_openai(self._post("chat/completions", body), sampling.max_tokens)

    def _sampling_fields(self, prompt: Prompt, sampling: Sampling) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self._model,
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
        }
        if sampling.temperature:
            body |= {"top_p": sampling.top_p, "seed": seed_from(prompt.seed, _messages(prompt))}
            if self._once("transformers", lambda: dialect.is_transformers_serve(self.server)):
                # It ignores the temperature unless the model's own defaults are to sample.
                body["generation_config"] = json.dumps({"do_sample": True, "top_k": 0})
        # Other servers do not say whether a stop string or the model ended the text. They write on,
        # and the text is cut here.
        if sampling.stop and self._listing.names_its_stop:
            body["stop"] = list(sampling.stop)
        if self._listing.is_llama_cpp:
            # Its defaults trim the distribution, and let earlier requests affect this one.
            body |= {"cache_prompt": False, "top_k": 0, "min_p": 0}
        if self.settings.reasoning_effort:
            body["reasoning_effort"] = self.settings.reasoning_effort
        return body | (self.settings.extra_body or {})

    def _template_fields(self) -> dict[str, Any]:
        thinking = self.settings.thinking
        return {} if thinking is None else {"chat_template_kwargs": {"enable_thinking": thinking}}

    def _chat_continues(self) -> bool:
        answer = dialect.continues_a_reply(self.server, self._model)
        if answer != "perhaps":
            return answer == "yes"
        try:
            self._encoder()
        except InputError:
            log.warning(
                "%s may not continue a reply exactly as it was written. To be sure of that, name "
                "the model's tokenizer with the setting tokenizer.",
                self.name,
            )
            return True
        return False

    def _templated(self, prompt: Prompt) -> str:
        """llama.cpp renders its own chat template."""
        body = {"messages": _messages(replace(prompt, prefix="")), **self._template_fields()}
        reply = self.server.post("/apply-template", body)
        with expecting("a rendered prompt"):
            return str(reply["prompt"] + prompt.prefix)

    def _text(self, prompt: Prompt) -> str:
        if self.settings.chat is False:
            return without_chat(prompt.messages) + prompt.prefix
        encoder = self._encoder().checkpoint.encoder
        parts = self._encoder().opening(prompt.messages, continued=bool(prompt.prefix))
        # The server's tokenizer adds this BOS again.
        return text_of(parts).removeprefix(encoder.decode(encoder.frame[0])) + prompt.prefix

    def _encoder(self) -> "PromptEncoder":
        return self._once(
            "encoder", lambda: open_encoder(self._model, self._options, self.settings)
        )

    @property
    def _listing(self) -> dialect.Listing:
        return self._once("listing", lambda: dialect.read_listing(self.server, self._model))

    def _once(self, key: str, learn: Callable[[], T]) -> T:
        """What the first thread learns of the server holds for all."""
        with self._lock:
            if key not in self._learned:
                self._learned[key] = learn()
            return self._learned[key]


def _messages(prompt: Prompt) -> list[dict[str, str]]:
    started = [{"role": "assistant", "content": prompt.prefix}] if prompt.prefix else []
    return [*map(dict, prompt.messages), *started]
