"""Tiny tokenizers and random checkpoints with the real architectures and weight names.

Nothing here needs the network. The tokenizers keep the quirks that matter: Qwen's and Llama 3's
merge ".\\n" into one token, and Mistral's tells " ки" from "ки" and starts "кило" with it.
"""

import json
from functools import cache
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer

HIDDEN = 32
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
LLAMA3 = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}"
    "{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_CORPUS = [
    "A box holds 4 pens. How many pens are in 3 boxes?\n",
    "Each box holds 4 pens.\n\nSo 3 boxes hold 12 pens.\nThe answer is 12.\n\n",
    "Please reason step by step, and put your final answer within \\boxed{}.",
    "Question Answer Solution Step Human Assistant and so the is of to a + - ки и",
    *["system", "user", "assistant", "Yes", "No", " Yes", " No", "yes", "no", "YES", "NO"],
    *["correct", "incorrect", "\n\n", " \n\n\n\n\n"],
]


def _byte_level(specials):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = BpeTrainer(vocab_size=600, initial_alphabet=alphabet, show_progress=False)
    backend.train_from_iterator(_CORPUS, trainer)
    backend.add_special_tokens([AddedToken(text, normalized=False) for text in specials])
    return backend


def _adding_bos(backend, bos):
    backend.post_processor = processors.TemplateProcessing(
        single=f"{bos} $A", special_tokens=[(bos, backend.token_to_id(bos))]
    )
    return backend


def qwen_tokenizer(*, tag=True, **overrides):
    """Byte-level BPE with ChatML and no BOS. `tag` adds <extra_0>."""
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"] + ["<extra_0>"] * tag
    settings = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>", "chat_template": CHATML}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=_byte_level(specials), **settings | overrides
    )


def llama3_tokenizer(**overrides):
    """Byte-level BPE whose template and tokenizer both add BOS. It has no pad token."""
    bos = "<|begin_of_text|>"
    backend = _byte_level([bos, "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
    settings = {"bos_token": bos, "eos_token": "<|eot_id|>", "chat_template": LLAMA3}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=_adding_bos(backend, bos), **settings | overrides
    )


@cache
def _sentencepiece_vocabulary():
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    lines = [line for text in _CORPUS for line in text.splitlines() if line.strip()]
    alphabet = [chr(code) for code in range(33, 127)]
    trainer = BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    learner.train_from_iterator(lines, trainer)
    learned = json.loads(learner.to_str())["model"]
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += learned["vocab"]
    return {piece: i for i, piece in enumerate(pieces)}, [tuple(m) for m in learned["merges"]]


def mistral_tokenizer(**overrides):
    """SentencePiece-style BPE with byte fallback. It adds BOS and has no chat template."""
    vocab, merges = _sentencepiece_vocabulary()
    return transformers.LlamaTokenizer(
        vocab=dict(vocab), merges=list(merges), **{"add_bos_token": True} | overrides
    )


def bert_tokenizer():
    letters = [chr(code) for code in range(33, 127) if not chr(code).isupper()]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "box", "pens", *letters]
    pieces += [f"##{letter}" for letter in letters]
    return transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)})


TOKENIZERS = {
    "qwen2": qwen_tokenizer,
    "llama": llama3_tokenizer,
    "mistral": mistral_tokenizer,
    "bert": bert_tokenizer,
}


def build(model_type="qwen2", kind="CausalLM", *, tokenizer=None, seed=0, **config):
    """A random (model, tokenizer). `kind` completes the name of a transformers AutoModelFor."""
    tokenizer = tokenizer or TOKENIZERS.get(model_type, qwen_tokenizer)()
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": HIDDEN,
        "intermediate_size": 2 * HIDDEN,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 4096,
        "initializer_range": 0.2,  # large enough for a misplaced token to move the scores
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = getattr(transformers, f"AutoModelFor{kind}").from_config(
            transformers.AutoConfig.for_model(model_type, **settings | config)
        )
        for name, parameter in model.named_parameters():
            if name.endswith(".bias"):
                torch.nn.init.normal_(parameter, std=0.2)
    return model.eval(), tokenizer


def save(folder, model, tokenizer, *, head=None, drop=(), **config):
    """Write a checkpoint, with `head` weights added, `drop` removed and config.json amended."""
    folder = Path(folder)
    transformers.utils.logging.disable_progress_bar()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if head or drop:
        path = folder / "model.safetensors"
        weights = {k: v.clone() for k, v in load_file(path).items() if k not in drop}
        save_file(weights | (head or {}), path, metadata={"format": "pt"})
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | config))
    return folder


def linear(name, outputs, *, bias=True, seed=1):
    """The random weights of one linear layer on the hidden state."""
    generator = torch.Generator().manual_seed(seed)
    weights = {f"{name}.weight": 0.2 * torch.randn(outputs, HIDDEN, generator=generator)}
    if bias:
        weights[f"{name}.bias"] = 0.2 * torch.randn(outputs, generator=generator)
    return weights


def causal_lm(folder, model_type="qwen2", **config):
    """A plain language model: qwen2 or llama (with chat templates), or mistral (without)."""
    return save(folder, *build(model_type, **config))


def qwen_prm(folder, *, seed=0, **config):
    """A checkpoint laid out like Qwen2.5-Math-PRM, whose auto_map names absent code."""
    return save(
        folder,
        *build("qwen2", seed=seed, **config),
        head=linear("score.0", HIDDEN, seed=seed + 1) | linear("score.2", 2, seed=seed + 2),
        architectures=["Qwen2ForProcessRewardModel"],
        auto_map={
            "AutoConfig": "configuration_qwen2_rm.Qwen2RMConfig",
            "AutoModel": "modeling_qwen2_rm.Qwen2ForProcessRewardModel",
        },
    )


def token_classifier(folder, model_type="qwen2", **config):
    """A checkpoint like those of TRL's PRM trainer. Load it with the format "trl"."""
    return save(folder, *build(model_type, "TokenClassification", **{"num_labels": 2} | config))


def sequence_classifier(folder, model_type="qwen2", **config):
    """An outcome model: qwen2, llama, or the encoder bert."""
    return save(folder, *build(model_type, "SequenceClassification", **{"num_labels": 1} | config))
