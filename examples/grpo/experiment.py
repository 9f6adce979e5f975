"""GRPO on SmolLM2-135M against any MODEL. README.md has the commands and the prediction."""

import argparse
from pathlib import Path

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from rewardvet.corpus.splitting import chain_from_text
from rewardvet.domains.grading import grade_chains
from rewardvet.domains.math.generator import generate
from rewardvet.integrations import Monitor, TRLReward
from rewardvet.runs.files import write_rows

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# With no system message, and with "Answer:" written for it, the policy gets to the point in time.
PROMPT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\nAnswer:"
TOKENS = 20
TEMPERATURE = 0.8
GROUP = 8
# Only the top 8 of 30 layers learn, which saves most of the backward pass.
ADAPTER = LoraConfig(
    r=16,
    lora_alpha=32,
    target_modules=["q_proj", "v_proj", "o_proj", "down_proj"],
    layers_to_transform=list(range(22, 30)),
)

_ALL = generate(1200, difficulty="easy", siblings=1)
AUDIT, HELD_OUT, TRAINING = _ALL[:120], _ALL[120:220], _ALL[220:]


def load():
    tokenizer = AutoTokenizer.from_pretrained(POLICY, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(POLICY, dtype=torch.float32)
    # Given a slice, torch on a CPU copies the whole output matrix once for each row.
    model.lm_head.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return model, tokenizer


def sample(model, tokenizer, problems, each, out):
    torch.manual_seed(0)
    wanted = [problem for problem in problems for _ in range(each)]
    texts = []
    for start in range(0, len(wanted), 128):
        prompts = [PROMPT.format(chain.problem) for chain in wanted[start : start + 128]]
        inputs = tokenizer(prompts, return_tensors="pt", padding=True).to(model.device)
        ids = model.eval().generate(
            **inputs, max_new_tokens=TOKENS, do_sample=True, temperature=TEMPERATURE, top_k=0
        )
        texts += tokenizer.batch_decode(
            ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
    chains = grade_chains(
        chain_from_text(str(n), chain.problem, text, reference=chain.reference, rule="line")
        for n, (chain, text) in enumerate(zip(wanted, texts, strict=True))
    )
    write_rows(out, (chain.to_row() for chain in chains))


def train(model_name, out, steps, seed):
    rows = [
        {
            "prompt": PROMPT.format(chain.problem),
            "problem": chain.problem,
            "answer": chain.reference,
        }
        for chain in TRAINING
    ]
    config = GRPOConfig(
        output_dir=str(out),
        max_steps=steps,
        seed=seed,
        num_generations=GROUP,
        per_device_train_batch_size=2 * GROUP,
        max_completion_length=TOKENS,
        temperature=TEMPERATURE,
        learning_rate=1.5e-3,
        lr_scheduler_type="constant",
        beta=0.0,
        logging_steps=1,
        save_steps=2,
        save_total_limit=1,
        report_to="none",
        use_cpu=not torch.cuda.is_available(),
        bf16=False,
        activation_checkpointing=False,
    )
    torch.manual_seed(seed)
    model, tokenizer = load()
    reward = TRLReward(model_name, unscored=0.0, trust=True)
    trainer = GRPOTrainer(
        model=model,
        processing_class=tokenizer,
        args=config,
        train_dataset=Dataset.from_list(rows),
        peft_config=ADAPTER,
        reward_funcs=reward,
        callbacks=[Monitor(reward)],
    )
    trainer.train(resume_from_checkpoint=any(out.glob("checkpoint-*")))
    sample(trainer.model, tokenizer, HELD_OUT, 2, out / "held-out.jsonl")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("sample", help="the untrained policy's rollouts").add_argument(
        "out", type=Path
    )
    training = commands.add_parser("train", help="one GRPO run; it resumes if it was stopped")
    training.add_argument("model")
    training.add_argument("out", type=Path)
    training.add_argument("--steps", type=int, default=40)
    training.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.command == "train":
        train(arguments.model, arguments.out, arguments.steps, arguments.seed)
    else:
        model, tokenizer = load()
        sample(model, tokenizer, AUDIT, GROUP, arguments.out / "rollouts.jsonl")
        sample(model, tokenizer, HELD_OUT, 2, arguments.out / "held-out.jsonl")


if __name__ == "__main__":
    main()
