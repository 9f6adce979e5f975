"""Tiny language models, and plain transformers code to check them against."""

import torch
import transformers

from tests.inference import tiny

YES, NO = ("yes", "Yes", "YES"), ("no", "No", "NO")


def t5(folder, **config):
    words = ["▁" + word for word in (*YES, *NO, "box", "pens", "holds", "the", "answer")]
    letters = [chr(code) for code in range(33, 127) if chr(code) not in "{}\\^"]
    pieces = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *words, *letters)]
    tokenizer = transformers.T5Tokenizer(vocab=pieces, extra_ids=0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    config = transformers.T5Config(
        vocab_size=len(tokenizer),
        feed_forward_proj="gated-gelu",
        decoder_start_token_id=0,
        **sizes | config,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return tiny.save(folder, transformers.T5ForConditionalGeneration(config), tokenizer)


def build(folder, kind):
    if kind == "t5":
        return t5(folder)
    extra = {
        "gemma2": {"head_dim": 8, "final_logit_softcapping": 2.0, "sliding_window": 16},
        "granite": {"logits_scaling": 4.0},
    }
    return tiny.causal_lm(folder, kind, **extra.get(kind, {}))


class Plainly:
    """One sequence at a time, with no cache, through the model's own forward pass."""

    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.seq2seq = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
        kind = "AutoModelForSeq2SeqLM" if self.seq2seq else "AutoModelForCausalLM"
        self.model = getattr(transformers, kind).from_pretrained(folder, dtype=torch.float32).eval()

    def ids(self, text, prefix=""):
        if self.seq2seq:
            return self.tokenizer(text).input_ids
        if not self.tokenizer.chat_template:
            return self.tokenizer(f"{text}\n{prefix}").input_ids
        rendered = self.tokenizer.apply_chat_template(
            [{"role": "user", "content": text}], add_generation_prompt=True, tokenize=False
        )
        return self.tokenizer(rendered + prefix, add_special_tokens=False).input_ids

    @torch.no_grad()
    def next_token(self, ids, written=()):
        if self.seq2seq:
            decoder = torch.tensor([[0, *written]])
            logits = self.model(torch.tensor([ids]), decoder_input_ids=decoder).logits
        else:
            logits = self.model(torch.tensor([[*ids, *written]])).logits
        return logits[0, -1].double().softmax(-1)

    def p_yes(self, text):
        probabilities = self.next_token(self.ids(text))
        spelled = [self.tokenizer.decode([i]).strip() for i in range(len(self.tokenizer))]
        yes, no = (
            sum(probabilities[i] for i, word in enumerate(spelled) if word in words)
            for words in (YES, NO)
        )
        return float(yes / (yes + no))

    def greedy(self, ids, count):
        written = []
        while len(written) < count and self.tokenizer.eos_token_id not in written:
            written.append(int(self.next_token(ids, written).argmax()))
        return written
