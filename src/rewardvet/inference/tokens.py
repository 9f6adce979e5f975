"""Turn templates and users' text into token ids, so that the text cannot pose as a control token.

A prompt is a list of parts: a `str` is template text and may spell control tokens, `Plain` is
somebody's text and never yields one, and `MARK` records a position. Text that spells no control
token gets exactly the ids that the tokenizer gives the joined string.
"""

import json
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from tokenizers import AddedToken, Tokenizer

from rewardvet.errors import InputError


@dataclass(frozen=True, slots=True)
class Plain:
    """Text from a user or a model."""

    text: str


class Mark:
    """Records the token that holds the character just before it."""


MARK = Mark()
Part = str | Plain | Mark
Message = Mapping[str, Any]  # `role`, and `content` as a user's text or as a list of parts

_Token = tuple[int, int, int]  # id, first character, end
_SURROGATE = re.compile("[\ud800-\udfff]")
_SECRET = uuid.uuid4().hex  # in placeholders, so that no input can spell one
_PLACEHOLDER = re.compile(f"{_SECRET}(\\d+)_")


@dataclass(frozen=True, slots=True)
class Encoded:
    """Token ids, and for each `MARK` the index of its token (-1 at the very start)."""

    ids: list[int]
    marks: list[int]


def text_of(parts: Iterable[Part]) -> str:
    """The parts as one string."""
    return "".join(p.text if isinstance(p, Plain) else p for p in parts if not isinstance(p, Mark))


class Encoder:
    """Encodes parts with a transformers tokenizer. `reserved` names further control tokens."""

    def __init__(self, tokenizer: Any, reserved: Iterable[str] = ()) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InputError(
                f"{tokenizer.name_or_path}: {type(tokenizer).__name__} cannot report where its "
                "tokens lie. Use a checkpoint that has a tokenizer.json."
            )
        self.tokenizer = tokenizer
        # A private copy: transformers leaves truncation and padding switched on in the original.
        self._full = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._full.no_truncation()
        self._full.no_padding()
        self._full.post_processor = None
        # Some models' role markers are not flagged as special, but their template spells them.
        template, reserved = str(tokenizer.chat_template or ""), set(reserved)
        self.control_ids = frozenset(
            index
            for index, token in self._full.get_added_tokens_decoder().items()
            if token.special
            or (token.content.strip() and (token.content in reserved or token.content in template))
        )

    @property
    def has_chat_template(self) -> bool:
        return bool(self.tokenizer.chat_template)

    def plain(self, text: str) -> list[int]:
        """The ids of a user's text alone, with no BOS or EOS."""
        return self.encode([Plain(text)])

    def encode(self, parts: Sequence[Part], *, add_special_tokens: bool = False) -> list[int]:
        """The ids of the joined parts, optionally inside the tokenizer's own BOS and EOS."""
        ids = self.locate(parts).ids
        if not add_special_tokens:
            return ids
        before, after = self.frame
        return (ids if ids[: len(before)] == before else before + ids) + after

    def chat(
        self, messages: Sequence[Message], *, add_generation_prompt: bool = True, **variables: Any
    ) -> list[int]:
        """The ids of a conversation. The template alone decides on BOS, so it is never doubled."""
        return self.encode(
            self.chat_parts(messages, add_generation_prompt=add_generation_prompt, **variables)
        )

    def chat_parts(
        self, messages: Sequence[Message], *, add_generation_prompt: bool = True, **variables: Any
    ) -> list[Part]:
        """A conversation under the tokenizer's chat template, as parts that can be extended."""
        name = self.tokenizer.name_or_path
        if not self.has_chat_template:
            raise InputError(f"{name} has no chat template. Use an instruction-tuned checkpoint.")
        held: list[Part] = []
        masked = [{**m, "content": self._mask(m["content"], held)} for m in messages]
        try:
            text = self.tokenizer.apply_chat_template(
                masked, tokenize=False, add_generation_prompt=add_generation_prompt, **variables
            )
        except TemplateError as error:
            raise InputError(f"{name}: its chat template refuses the messages: {error}") from error
        pieces = _PLACEHOLDER.split(text)
        return [held[int(piece)] if i % 2 else piece for i, piece in enumerate(pieces)]

    def locate(self, parts: Sequence[Part]) -> Encoded:
        """The ids of the joined parts, and the token at each mark."""
        spans, offsets, length = [], [], 0
        for part in parts:
            if isinstance(part, Mark):
                offsets.append(length)
            elif isinstance(part, Plain):
                spans.append((length, length + len(part.text)))
                length += len(part.text)
            else:
                length += len(part)
        tokens = self._tokens(_SURROGATE.sub("\ufffd", text_of(parts)), spans)
        marks, index = [], -1
        for offset in offsets:
            while index + 1 < len(tokens) and tokens[index + 1][1] < offset:
                index += 1
            marks.append(index)
        return Encoded([token[0] for token in tokens], marks)

    def decode(self, ids: Sequence[int]) -> str:
        """The text of the ids, control tokens included."""
        return str(self._full.decode(list(ids), skip_special_tokens=False))

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the tokenizer itself puts before and after a text."""
        encoding = self.tokenizer("a")
        ids, owners = list(encoding["input_ids"]), encoding.sequence_ids()
        inside = [i for i, owner in enumerate(owners) if owner is not None]
        return ids[: inside[0]], ids[inside[-1] + 1 :]

    def _mask(self, content: str | Sequence[Part], held: list[Part]) -> str:
        """Swap marks and spelled control tokens for placeholders.

        The rest stays as it is, so that a template which trims its messages still does.
        """

        def hold(part: Part) -> str:
            held.append(part)
            return f"{_SECRET}{len(held) - 1}_"

        pieces = []
        for part in [Plain(content)] if isinstance(content, str) else content:
            if not isinstance(part, Plain):
                pieces.append(part if isinstance(part, str) else hold(part))
                continue
            text, done = _SURROGATE.sub("\ufffd", part.text), 0
            for index, start, end in _run(self._full, text):
                if index in self.control_ids and start >= done:
                    pieces += [text[done:start], hold(Plain(text[start:end]))]
                    done = end
            pieces.append(text[done:])
        return "".join(pieces)

    def _tokens(self, text: str, plain: Sequence[tuple[int, int]]) -> list[_Token]:
        """Tokenise the text, and encode again each stretch where plain text spelled a control."""
        tokens: list[_Token] = []
        stretch: list[_Token] = []
        spoiled, begin = False, 0
        for token in _run(self._full, text):
            index, start, end = token
            if index not in self.control_ids:
                stretch.append(token)
            elif _overlaps(text, start, end, plain):
                spoiled = True
            else:
                tokens += self._without_controls(text, begin, start) if spoiled else stretch
                tokens.append(token)
                stretch, spoiled, begin = [], False, end
        return tokens + (self._without_controls(text, begin, len(text)) if spoiled else stretch)

    def _without_controls(self, text: str, begin: int, end: int) -> list[_Token]:
        # SentencePiece treats the start of a text apart, so a stand-in precedes a later stretch.
        lead = _SECRET if begin else ""
        bare, original_ids = self._bare
        tokens = []
        for index, start, stop in _run(bare, lead + text[begin:end])[1 if lead else 0 :]:
            index = original_ids.get(index, index)
            start, stop = start + begin - len(lead), stop + begin - len(lead)
            if index in self.control_ids and index != self.tokenizer.unk_token_id:
                # A unigram vocabulary holds its control tokens as ordinary pieces too.
                letters = str(bare.id_to_token(index))
                tokens += [(t.id, start, stop) for c in letters for t in bare.model.tokenize(c)]
            else:
                tokens.append((index, start, stop))
        return tokens

    @cached_property
    def _bare(self) -> tuple[Tokenizer, dict[int | None, int]]:
        """A copy that knows no control tokens, and the true ids of its other added tokens."""
        state = json.loads(self._full.to_str())
        kept = [token for token in state["added_tokens"] if token["id"] not in self.control_ids]
        bare = Tokenizer.from_str(json.dumps(state | {"added_tokens": kept}))
        bare.add_tokens([AddedToken(_SECRET, normalized=False)])
        return bare, {bare.token_to_id(token["content"]): token["id"] for token in kept}


def _run(tokenizer: Tokenizer, text: str) -> list[_Token]:
    encoding = tokenizer.encode(text, add_special_tokens=False)
    return [(i, start, end) for i, (start, end) in zip(encoding.ids, encoding.offsets, strict=True)]


def _overlaps(text: str, start: int, end: int, spans: Sequence[tuple[int, int]]) -> bool:
    """Whether a token reaches into a span, apart from the white space that it may swallow."""
    spelled = text[start:end]
    if spelled.strip():
        start, end = end - len(spelled.lstrip()), start + len(spelled.rstrip())
    return any(max(start, first) < min(end, last) for first, last in spans)
