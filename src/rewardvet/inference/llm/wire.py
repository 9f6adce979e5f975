"""Read the replies of chat and completion servers, in the shapes that they really send."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rewardvet.inference.http import ServerError
from rewardvet.inference.llm.records import Words

_UNLISTED = -9999.0  # OpenAI's mark for a token whose probability it does not give
_TOO_LONG = re.compile(r"context|too long|takes at most|maximum.{0,20}length", re.I)
_CUT_SHORT = re.compile(
    r"output limit was reached|tokens'?:? (?:integer below min|must be at least \d\d)"
)


@dataclass(frozen=True, slots=True)
class Position:
    """A generated token, and the likeliest tokens there with their log-probabilities."""

    token: str
    listed: tuple[tuple[str, float], ...]

    def mass(self, word: str) -> float:
        """The summed probability of a word's spellings."""
        return math.fsum(math.exp(log) for token, log in self.listed if _spells(token, word))

    def p_yes(self, words: Words) -> float | None:
        """None unless both verdicts are listed: an unlisted one is not known to be 0."""
        yes, no = self.mass(words.yes), self.mass(words.no)
        return yes / (yes + no) if yes and no else None


@dataclass(frozen=True, slots=True)
class Reply:
    """`stop` is the stop string that the server says it met. `thought` marks hidden reasoning."""

    text: str
    tokens: int
    finished: bool
    stop: str | None = None
    positions: tuple[Position, ...] = ()
    thought: bool = False

    def opening(self) -> Position | None:
        """Where the reply's first word stands, after any white space or emphasis."""
        if self.thought or not self.positions or "<think" in self.text:
            return None
        return next((p for p in self.positions if p.token.strip('*`"# \t\r\n')), self.positions[0])

    def last_verdict(self, words: Words) -> Position | None:
        either = (words.yes, words.no)
        said = [p for p in self.positions if any(_spells(p.token, word) for word in either)]
        return said[-1] if said else None


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """Turn a reply of another shape into a failure of that one item."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ServerError(f"bad reply: not {what} ({type(error).__name__})") from None


def read_openai(reply: Any, max_tokens: int) -> Reply:
    """A reply of /v1/chat/completions or /v1/completions."""
    with expecting("a completion"):
        choice = reply["choices"][0]
        message = choice["message"] if "message" in choice else {"content": choice["text"]}
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        reason = choice.get("finish_reason")
        if reason in ("content_filter", "abort", "error") or message.get("refusal"):
            raise ServerError("refused: the server withheld its reply")
        tokens = int((reply.get("usage") or {}).get("completion_tokens") or 0)
        stop = choice.get("stop_reason") or choice.get("matched_stop")  # vLLM; SGLang
        return Reply(
            text + "",
            tokens,
            finished=tokens < max_tokens if reason is None else "length" not in reason,
            stop=stop if isinstance(stop, str) else None,
            positions=_positions(choice.get("logprobs") or {}),
            thought=bool(message.get("reasoning_content") or message.get("reasoning")),
        )


def read_llama_cpp(reply: Any) -> Reply:
    """A reply of llama.cpp's own /completion."""
    with expecting("a llama.cpp completion"):
        finished = reply["stop_type"] != "limit"
        if reply.get("truncated") and finished:
            raise ServerError("too long: the server dropped part of the prompt")
        return Reply(
            reply["content"] + "",
            int(reply["tokens_predicted"]),
            finished,
            stop=reply.get("stopping_word") or None,
            positions=_positions({"content": reply.get("completion_probabilities")}),
        )


def reason_of(error: ServerError) -> str:
    """A limit on length is the same kind of failure on a server as in this process."""
    if error.status == 400 and _CUT_SHORT.search(str(error)):
        return f"cut short: {str(error).partition(': ')[2]}; raise the setting max_tokens"
    if error.status in (400, 413, 422) and _TOO_LONG.search(str(error)):
        return f"too long: {str(error).partition(': ')[2]}"
    return str(error)


def _positions(logprobs: Any) -> tuple[Position, ...]:
    if logprobs.get("content"):
        return tuple(
            _position(
                entry["token"],
                entry.get("logprob"),
                [(top["token"], top["logprob"]) for top in entry.get("top_logprobs") or ()],
            )
            for entry in logprobs["content"]
        )
    columns = (logprobs.get(key) or () for key in ("tokens", "token_logprobs", "top_logprobs"))
    return tuple(
        _position(token, log, list((top or {}).items()))
        for token, log, top in zip(*columns, strict=False)
    )


def _position(token: str, log: float | None, top: Sequence[tuple[str, float | None]]) -> Position:
    if all(token != other for other, _ in top):
        top = [*top, (token, log)]
    listed = [(t + "", min(log, 0.0)) for t, log in top if log is not None and log > _UNLISTED]
    return Position(token + "", tuple(listed))


def _spells(token: str, word: str) -> bool:
    # Some servers give the vocabulary's own marks for a space.
    return token.strip().lstrip("▁Ġ").casefold() == word.casefold()
