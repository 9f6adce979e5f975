"""For each family: a tiny checkpoint, and its makers' protocol written out plainly.

The protocols use transformers and torch alone, one chain at a time, and search for the tag as the
makers do. They share no code with rewardvet.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from safetensors.torch import load_file
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    AutoTokenizer,
)

from rewardvet.chain import Chain
from rewardvet.options import ModelOptions
from rewardvet.rewards import prm
from tests.inference import tiny

Q = "A box holds 4 pens. How many pens are in 3 boxes?"
S1, S2 = "Each box holds 4 pens.", "So 3 boxes hold 12 pens."
CHAINS = [
    Chain("two", Q, (S1, S2)),
    Chain("three", Q, (S1, "So 3 boxes hold $3 \\times 4$", "so 5. It is \\boxed{12}")),
    Chain("one", "What is 2 + 2?", ("It is 4 − é 😀",)),
]


def load(folder, format=None, url=None, dtype=None, **settings):
    return prm.load(str(folder), url, ModelOptions(format=format, dtype=dtype, settings=settings))


def _open(folder, auto_class):
    return AutoTokenizer.from_pretrained(folder), auto_class.from_pretrained(folder)


def _layer(folder, name, states):
    weights = load_file(folder / "model.safetensors")
    return states @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)


def _chat(tokenizer, *turns):
    messages = [{"role": role, "content": content} for role, content in turns]
    text = tokenizer.apply_chat_template(messages, tokenize=False)
    return text, torch.tensor([tokenizer.encode(text, add_special_tokens=False)])


def math_shepherd(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForCausalLM)
    labels, tag = tokenizer.encode("+ -")[1:], tokenizer.encode("ки")[-1]
    solution = "\n".join(f"Step {k}: {step} ки" for k, step in enumerate(steps, 1))
    ids = torch.tensor([tokenizer.encode(f"{problem} {solution}")])
    return model(ids).logits[:, :, labels].softmax(-1)[:, :, 0][ids == tag]


def _qwen_head(folder, model, ids):
    return _layer(folder, "score.2", _layer(folder, "score.0", model(ids)[0]).relu())


def qwen_prm(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModel)
    system = r"Please reason step by step, and put your final answer within \boxed{}."
    answer = "<extra_0>".join(steps) + "<extra_0>"
    _, ids = _chat(tokenizer, ("system", system), ("user", problem), ("assistant", answer))
    tag = tokenizer.encode("<extra_0>")[0]
    return _qwen_head(folder, model, ids).softmax(-1)[ids == tag][:, 1]


def qwen_rm(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModel)
    _, ids = _chat(tokenizer, ("user", problem), ("assistant", "\n\n".join(steps)))
    return _qwen_head(folder, model, ids)[0, -1]


def skywork(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModel)
    ids, ends = tokenizer.encode("<|endoftext|>" + problem + "\n"), []
    for step in "\n".join(steps).split("\n"):
        ids += [*tokenizer.encode(step), tokenizer.encode("\n")[-1]]
        ends.append(len(ids) - 1)
    return _layer(folder, "v_head.summary", model(torch.tensor([ids]))[0])[0, ends, 0].sigmoid()


def rlhflow(folder, problem, steps, whole_vocabulary=False):
    tokenizer, model = _open(folder, AutoModelForCausalLM)
    labels = [tokenizer.encode("+")[-1], tokenizer.encode("-")[-1]]
    turns, scores = [], []
    for step in steps:
        turns += [("user", step if turns else f"{problem} {step}"), ("assistant", "+")]
        logits = model(_chat(tokenizer, *turns)[1]).logits[0, -3]
        scores.append(
            logits.softmax(-1)[labels[0]] if whole_vocabulary else logits[labels].softmax(-1)[0]
        )
    return torch.stack(scores)


def rlhflow_orm(folder, problem, steps):
    return rlhflow(folder, problem, ["\n\n".join(steps)])


def reasoneval_classes(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModel)
    pad = tokenizer.pad_token
    prompt = f"Question:\n{problem}\nAnswer:\nLet's think step by step.\n"
    kept, ends = [], []
    for token in tokenizer.encode(prompt + pad + pad.join(steps) + pad):
        if token == tokenizer.pad_token_id:
            ends.append(len(kept) - 1)
        else:
            kept.append(token)
    if pad == tokenizer.bos_token:  # the 7B's BOS went with the pads; it returns, and `ends` stay
        kept = [1, *kept]
    logits = _layer(folder, "score_head", model(torch.tensor([kept]))[0])
    return logits[0, ends[-len(steps) :]].softmax(-1)


def reasoneval(folder, problem, steps):
    return reasoneval_classes(folder, problem, steps)[:, 1:].sum(-1)


def llemma(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForCausalLM)
    solution = "".join(step.replace("\n\n", "") + "\n\n" for step in steps)
    ids = tokenizer.encode(f"# Question\n\n{problem}\n\n# Solution\n\n{solution}")
    newline = tokenizer.encode("\n")[-1]
    pairs = [i for i in range(len(ids) - 1) if ids[i] == ids[i + 1] == newline]
    return model(torch.tensor([ids])).logits[0, pairs[-len(steps) :]].mean(-1).sigmoid()


def math_minos(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForTokenClassification)
    solution = "".join(f"Step {k}: {step} и\n" for k, step in enumerate(steps, 1))
    ids = torch.tensor([tokenizer.encode(f"Human: {problem}\n\nAssistant:{solution}")])
    return model(ids).logits[ids == tokenizer.encode("и")[-1]][:, 0]


def trl_classes(folder, problem, steps, separator="\n"):
    tokenizer, model = _open(folder, AutoModelForTokenClassification)

    def alone(text):
        return tokenizer.encode(text, add_special_tokens=False)

    ids, ends = [] if tokenizer.bos_token is None else [tokenizer.bos_token_id], []
    ids += alone(problem)
    for step in steps:
        ids += alone(step) + alone(separator)
        ends.append(len(ids) - 1)
    return model(torch.tensor([ids])).logits[0, ends].softmax(-1)


def trl(folder, problem, steps, separator="\n"):
    return trl_classes(folder, problem, steps, separator)[:, 1]


def pure(folder, problem, steps):
    classes = trl_classes(folder, problem, steps)
    return classes[:, 1] - classes[:, 0]


def implicit(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForCausalLM)
    reference = AutoModelForCausalLM.from_pretrained(folder / "reference")
    steps = [f"Step {k}: {step}" for k, step in enumerate(steps, 1)]
    indices = []
    for count in range(len(steps) + 1):
        text, ids = _chat(tokenizer, ("user", problem), ("assistant", "\n\n".join(steps[:count])))
        text = text.strip() + ("\n\n" if 0 < count < len(steps) else "")
        indices.append(len(tokenizer.encode(text, add_special_tokens=False)) - 2)
    ours, theirs = (
        each(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
        for each in (model, reference)
    )
    in_response = torch.arange(1, ids.shape[1]) >= indices[0]
    return (0.001 * (ours - theirs) * in_response).cumsum(0)[indices[1:]]


def sequence_classifier(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForSequenceClassification)
    _, ids = _chat(tokenizer, ("user", problem), ("assistant", "\n\n".join(steps)))
    return model(ids).logits[:, 0]


def plain_classifier(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForSequenceClassification)
    return model(**tokenizer(problem + "\n\n".join(steps), return_tensors="pt")).logits[:, 0]


def encoder_classifier(folder, problem, steps):
    tokenizer, model = _open(folder, AutoModelForSequenceClassification)
    return model(**tokenizer(problem, "\n\n".join(steps), return_tensors="pt")).logits[:, 0]


def _skywork_checkpoint(folder):
    tokenizer = tiny.qwen_tokenizer(tag=False)
    bos = tokenizer.convert_tokens_to_ids("<|endoftext|>")
    parts = tiny.build(tokenizer=tokenizer, tie_word_embeddings=True, bos_token_id=bos)
    head = tiny.linear("v_head.summary", 1)
    return tiny.save(folder, *parts, head=head, architectures=["Qwen2ForPrmModel"])


def _reasoneval_checkpoint(folder, model_type, pad, **config):
    parts = tiny.build(model_type, tokenizer=tiny.mistral_tokenizer(pad_token=pad))
    head = tiny.linear("score_head", 3, bias=False)
    return tiny.save(folder, *parts, head=head, drop=["lm_head.weight"], **config)


def _qwen_rm_checkpoint(folder):
    head = tiny.linear("score.0", tiny.HIDDEN) | tiny.linear("score.2", 1, seed=2)
    return tiny.save(folder, *tiny.build(), head=head, architectures=["Qwen2ForRewardModel"])


def _implicit_checkpoint(folder, model_type):
    tiny.causal_lm(folder / "reference", model_type, seed=1)
    return tiny.causal_lm(folder, model_type)


@dataclass(frozen=True)
class Family:
    """`recognized` says that the checkpoint needs no --format."""

    format: str
    build: Callable
    protocol: Callable
    recognized: bool = False
    settings: dict = field(default_factory=dict)

    def load(self, folder, url=None, **settings):
        own = {"reference": str(folder / "reference")} if self.format == "implicit" else {}
        format = None if self.recognized else self.format
        return load(folder, format, url, **self.settings | own | settings)

    @torch.no_grad()
    def expected(self, folder, chain):
        return self.protocol(folder, chain.problem, list(chain.steps)).tolist()


FAMILIES = {
    "math-shepherd": Family("math-shepherd", lambda f: tiny.causal_lm(f, "mistral"), math_shepherd),
    "qwen-prm": Family("qwen-prm", tiny.qwen_prm, qwen_prm, True),
    "skywork": Family("skywork", _skywork_checkpoint, skywork, True),
    "rlhflow": Family("rlhflow", lambda f: tiny.causal_lm(f, "llama"), rlhflow),
    "rlhflow over the vocabulary": Family(
        "rlhflow",
        lambda f: tiny.causal_lm(f, "llama", tie_word_embeddings=True),
        lambda *arguments: rlhflow(*arguments, whole_vocabulary=True),
        settings={"normalize": "vocabulary"},
    ),
    "reasoneval-7b": Family(
        "reasoneval-7b",
        lambda f: _reasoneval_checkpoint(
            f, "mistral", "<s>", architectures=["ReasonEval_7B"], score_dimension=3, use_bias=False
        ),
        reasoneval,
        True,
    ),
    "reasoneval-34b": Family(
        "reasoneval-34b",
        lambda f: _reasoneval_checkpoint(
            f, "llama", "<unk>", architectures=["ReasonEval_34B"], score_dim=3, bias=False
        ),
        reasoneval,
        True,
    ),
    "llemma": Family(
        "llemma", lambda f: tiny.causal_lm(f, "llama", tokenizer=tiny.mistral_tokenizer()), llemma
    ),
    "math-minos": Family(
        "math-minos", lambda f: tiny.token_classifier(f, "mistral", num_labels=1), math_minos
    ),
    "trl": Family("trl", tiny.token_classifier, trl, True),
    "trl with BOS and a long separator": Family(
        "trl",
        lambda f: tiny.token_classifier(f, "mistral"),
        lambda *arguments: trl(*arguments, separator="\n\n"),
        settings={"separator": "\n\n"},
    ),
    "trl on an encoder": Family(
        "trl",
        lambda f: tiny.token_classifier(f, "bert"),
        lambda *arguments: trl(*arguments, separator="[SEP]"),
        settings={"separator": "[SEP]"},
    ),
    "pure": Family("pure", tiny.token_classifier, pure),
    "implicit": Family("implicit", lambda f: _implicit_checkpoint(f, "qwen2"), implicit),
    "implicit on Llama": Family("implicit", lambda f: _implicit_checkpoint(f, "llama"), implicit),
    "sequence-classifier": Family(
        "sequence-classifier", tiny.sequence_classifier, sequence_classifier, True
    ),
    "classifier with no pad token": Family(
        "sequence-classifier",
        lambda f: tiny.sequence_classifier(f, "llama"),
        sequence_classifier,
        True,
    ),
    "classifier whose pad is EOS": Family(
        "sequence-classifier",
        lambda f: tiny.sequence_classifier(
            f, "llama", tokenizer=tiny.llama3_tokenizer(pad_token="<|eot_id|>")
        ),
        sequence_classifier,
        True,
    ),
    "classifier with no chat template": Family(
        "sequence-classifier",
        lambda f: tiny.sequence_classifier(f, "mistral"),
        plain_classifier,
        True,
    ),
    "encoder classifier": Family(
        "sequence-classifier",
        lambda f: tiny.sequence_classifier(f, "bert"),
        encoder_classifier,
        True,
    ),
    "qwen-rm": Family("qwen-rm", _qwen_rm_checkpoint, qwen_rm, True),
    "rlhflow-orm": Family("rlhflow-orm", lambda f: tiny.causal_lm(f, "llama"), rlhflow_orm),
}


def values(score):
    assert score.unscored is None, score.unscored
    return list(score.step_scores or [score.score])
