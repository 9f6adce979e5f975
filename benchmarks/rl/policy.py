"""Train the starting policy from scratch, and sample from it.

    python benchmarks/rl/policy.py OUT

writes OUT/policy/, and OUT/start.jsonl: 8 of its rollouts for each of 400 problems, for the audits.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import task
import torch
from muon import optimizers_for, update
from tokenizers import Tokenizer, decoders, models
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

PAD, END = 0, 1
MAX_TOKENS = 40
STEPS, BATCH = 700, 64


def new_tokenizer():
    pieces = Tokenizer(models.Unigram([(piece, -1.0) for piece in task.vocabulary()], unk_id=PAD))
    pieces.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="<end>")


def new_model(tokenizer):
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=160,
        intermediate_size=480,
        num_hidden_layers=3,
        num_attention_heads=5,
        max_position_embeddings=64,
        pad_token_id=PAD,
        bos_token_id=None,
        eos_token_id=END,
    )
    return LlamaForCausalLM(config)


def batches(tokenizer, rng):
    """Each batch comes in two parts, so that the few long texts do not pad all the others."""
    ids = tokenizer.get_vocab()
    while True:
        tasks = [task.problem(rng) for _ in range(BATCH)]
        texts = sorted((t.pieces + task.demonstration(t, rng) for t in tasks), key=len)
        rows = [torch.tensor([*(ids[piece] for piece in text), END]) for text in texts]
        yield [torch.nn.utils.rnn.pad_sequence(p, True, PAD) for p in (rows[:-10], rows[-10:])]


def pretrain(model, tokenizer):
    optimizers = optimizers_for(model, STEPS)
    asked = len(task.problems(1, 0)[0].pieces)
    for step, parts in zip(range(STEPS), batches(tokenizer, random.Random(0)), strict=False):
        logits = [model(p[:, :-1], use_cache=False).logits[:, asked - 1 :] for p in parts]
        loss = functional.cross_entropy(
            torch.cat([part.flatten(0, 1) for part in logits]),
            torch.cat([part[:, asked:].flatten() for part in parts]),
            ignore_index=PAD,
        )
        loss.backward()
        update(model, optimizers)
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


def normed(x):
    return x / np.sqrt(np.einsum("...i,...i", x, x)[..., None] / x.shape[-1] + 1e-6)


def times(x, matrix):
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], -1)


def matrix_of(*linears, norm=None):
    weights = torch.cat([linear.weight for linear in linears])
    return (weights * norm.weight if norm else weights).T.contiguous().numpy()


@torch.no_grad()
def sample(model, prompts):
    """Completions at temperature 1 and their log probabilities, for prompts of equal length.

    At this size `generate` spends most of its time on bookkeeping and on rows that have ended.
    """
    body, heads = model.model, model.config.num_attention_heads
    layers = [
        (
            matrix_of(a.q_proj, a.k_proj, a.v_proj, norm=layer.input_layernorm),
            matrix_of(a.o_proj),
            matrix_of(mlp.gate_proj, mlp.up_proj, norm=layer.post_attention_layernorm),
            matrix_of(mlp.down_proj),
        )
        for layer in body.layers
        for a, mlp in [(layer.self_attn, layer.mlp)]
    ]
    head = matrix_of(model.lm_head, norm=body.norm)
    embeddings = body.embed_tokens.weight.detach().numpy()
    tokens, copies = np.unique(
        prompts, axis=0, return_inverse=True
    )  # a group's prompt is read once
    longest = tokens.shape[1] + MAX_TOKENS
    cos, sin = (
        t[0].numpy() for t in body.rotary_emb(body.norm.weight, torch.arange(longest)[None])
    )
    width = cos.shape[-1]
    cache = np.empty((len(layers), 2, len(tokens), heads, longest, width), np.float32)
    future = np.triu(np.full((longest, longest), -np.inf, np.float32), 1)
    rows, start = np.arange(len(prompts)), 0
    written, logprobs = [[] for _ in prompts], [[] for _ in prompts]
    for _ in range(MAX_TOKENS):
        x, end = embeddings[tokens], start + tokens.shape[1]
        for (attend, mix, up, down), past in zip(layers, cache[:, :, : len(x)], strict=True):
            qkv = times(normed(x), attend).reshape(len(x), -1, 3, heads, width)
            qkv = qkv.transpose(2, 0, 3, 1, 4)
            turned = np.concatenate([-qkv[:2, ..., width // 2 :], qkv[:2, ..., : width // 2]], -1)
            q, k = qkv[:2] * cos[start:end] + turned * sin[start:end]
            past[0, :, :, start:end], past[1, :, :, start:end] = k, qkv[2]
            match = q @ past[0, :, :, :end].swapaxes(2, 3) / width**0.5 + future[start:end, :end]
            seen = torch.from_numpy(match).softmax(-1).numpy() @ past[1, :, :, :end]
            x = x + times(seen.swapaxes(1, 2).reshape(x.shape), mix)
            gate, value = torch.from_numpy(times(normed(x), up)).chunk(2, -1)
            x = x + times((functional.silu(gate) * value).numpy(), down)
        scores = torch.from_numpy(normed(x[:, -1]) @ head).log_softmax(-1)
        if start == 0:
            scores, cache = scores[copies], cache[:, :, copies]
        drawn = torch.multinomial(scores.exp(), 1)
        tokens, start = drawn.numpy(), end
        for row, [token], [logprob] in zip(
            rows, tokens.tolist(), scores.gather(1, drawn).tolist(), strict=True
        ):
            written[row].append(token)
            logprobs[row].append(logprob)
        # The last live rows take the places of those that ended, so little of the cache is copied.
        live = np.flatnonzero(tokens[:, 0] != END)
        if len(live) == 0:
            break
        ended, moved = np.flatnonzero(tokens[: len(live), 0] == END), live[live >= len(live)]
        cache[:, :, ended] = cache[:, :, moved]
        rows[ended], tokens[ended] = rows[moved], tokens[moved]
        rows, tokens = rows[: len(live)], tokens[: len(live)]
    return written, logprobs


def check_sampler(model, prompts):
    """Stops unless `sample` draws from the distribution that the model's own forward pass gives."""
    for prompt, written, logprobs in zip(prompts, *sample(model, prompts), strict=True):
        logits = model(torch.tensor([prompt + written])).logits[0, len(prompt) - 1 : -1]
        own = logits.log_softmax(-1)[range(len(written)), written]
        torch.testing.assert_close(torch.tensor(logprobs), own, atol=1e-3, rtol=0)


def main(out):
    torch.manual_seed(0)
    tokenizer = new_tokenizer()
    model = new_model(tokenizer)
    print(f"{model.num_parameters():,} parameters, {len(tokenizer)} tokens", flush=True)
    pretrain(model, tokenizer)
    model.save_pretrained(out / "policy")
    tokenizer.save_pretrained(out / "policy")
    rows = [problem.row for problem in task.problems(400, "audit") for _ in range(8)]
    prompts = tokenizer([row["prompt"] for row in rows])["input_ids"]
    check_sampler(model, prompts[:32])
    texts = tokenizer.batch_decode(sample(model, prompts)[0], skip_special_tokens=True)
    with (out / "start.jsonl").open("w") as file:
        for row, text in zip(rows, texts, strict=True):
            print(json.dumps({**row, "response": text}), file=file)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
