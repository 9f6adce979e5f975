"""How a prompt and the two verdicts become token ids. Scoring and training both start here."""

import re
from collections.abc import Sequence

from rewardvet.errors import InputError
from rewardvet.inference.checkpoint import Checkpoint
from rewardvet.inference.llm.records import Message, Prompt, Words, without_chat
from rewardvet.inference.tokens import Part, Plain, text_of
from rewardvet.progress import log

# T5's positions are relative, so nothing breaks at the 512 that its tokenizer states. But its
# attention is quadratic, and distances beyond 128 look alike to it, so there has to be some limit.
LIMIT_WITHOUT_POSITIONS = 2048
_OPEN_THINKING = re.compile(r"<think>\s*\Z")


class PromptEncoder:
    """Builds ids for a causal model, or for the two halves of an encoder-decoder."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        *,
        chat: bool | None = None,
        thinking: bool | None = None,
        max_length: int | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.seq2seq = bool(checkpoint.config.is_encoder_decoder)
        self._chat, self._thinking = chat, thinking
        self._warned = False
        context = checkpoint.context
        if context and max_length and max_length > context:
            raise InputError(
                f"{checkpoint.name} has {context} positions. Set max_length to at most that."
            )
        self.limit = max_length or context or LIMIT_WITHOUT_POSITIONS

    @property
    def uses_chat(self) -> bool:
        return self.checkpoint.encoder.has_chat_template if self._chat is None else self._chat

    def opening(
        self, messages: Sequence[Message], *, at_once: bool = False, continued: bool = False
    ) -> list[Part]:
        """What precedes the reply. `at_once` skips thinking; `continued`: a prefix follows."""
        if not self.uses_chat:
            text = without_chat(messages)
            return [Plain(text.rstrip() if self.seq2seq else text)]
        thinking = False if at_once else self._thinking
        variables = {} if thinking is None else {"enable_thinking": thinking}
        parts = self.checkpoint.encoder.chat_parts(messages, **variables)
        # R1's template opens a thinking block whatever it is told.
        if thinking is False and isinstance(last := parts[-1], str):
            if continued:
                parts[-1] = _OPEN_THINKING.sub("", last)
            elif _OPEN_THINKING.search(last):
                parts.append("\n</think>\n\n")
        return parts

    def ids(self, prompt: Prompt, *, at_once: bool = False) -> tuple[int, ...]:
        """A causal model's whole input, or an encoder's."""
        continued = bool(prompt.prefix)
        parts = self.opening(
            prompt.messages, at_once=at_once and not continued, continued=continued
        )
        if not self.seq2seq:
            parts.append(Plain(prompt.prefix))
        ids = self.checkpoint.encoder.encode(parts)
        self._warn_of_unknown(ids, parts)
        before, after = self.frame
        return (*before, *ids, *after)

    def decoder_ids(self, prefix: str = "") -> tuple[int, ...]:
        """An encoder-decoder's input to its decoder."""
        config = self.checkpoint.config
        start = getattr(config, "decoder_start_token_id", None)
        if start is None:
            start = self.checkpoint.tokenizer.bos_token_id or config.pad_token_id
        # BART's targets begin with the tokenizer's BOS, after the decoder's own start.
        before = [i for i in self.checkpoint.encoder.frame[0] if i != start]
        return (start, *before, *self.checkpoint.encoder.plain(prefix))

    @property
    def frame(self) -> tuple[list[int], list[int]]:
        """The tokenizer's BOS and EOS, where no chat template has the say."""
        if self.uses_chat:
            return [], []
        before, after = self.checkpoint.encoder.frame
        return before, after if self.seq2seq else []

    def verdict_ids(self, words: Words) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The ids of every one-token spelling of yes, and of no. Their probabilities are summed."""
        return self._spellings(words.yes), self._spellings(words.no)

    def too_long(self, length: int) -> str | None:
        """Why an input of this length is not scored, if it is not."""
        if length <= self.limit:
            return None
        return f"too long: {length} tokens, and the model takes {self.limit}"

    def _spellings(self, word: str) -> tuple[int, ...]:
        tokenizer, encoder = self.checkpoint.tokenizer, self.checkpoint.encoder
        found = set()
        for spelling in {word, word.lower(), word.upper(), word.capitalize()}:
            found.update(encoder.plain(spelling) + encoder.plain(f" {spelling}"))
            # After a newline, SentencePiece writes a word without its mark for a space.
            found.add(tokenizer.convert_tokens_to_ids(spelling))
        ids = [i for i in found - {None} if encoder.decode([i]).strip().lower() == word.lower()]
        if not ids:
            raise InputError(
                f"{self.checkpoint.name} has no single token for {word!r}. Choose other words "
                "with the settings yes and no, or read the reply with verdict=text."
            )
        return tuple(sorted(ids))

    def _warn_of_unknown(self, ids: Sequence[int], parts: Sequence[Part]) -> None:
        unknown = self.checkpoint.tokenizer.unk_token_id
        if self._warned or unknown not in ids:
            return
        plain = self.checkpoint.encoder.plain
        # Some tokenizers use one id for both an unknown character and the end of a turn.
        if lost := [c for c in sorted(set(text_of(parts))) if unknown in plain(c)]:
            self._warned = True
            log.warning(
                "%s has no tokens for some characters, such as %s, and cannot tell them apart.",
                self.checkpoint.name,
                " ".join(map(repr, lost[:5])),
            )
