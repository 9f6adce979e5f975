"""Time the scoring of the probes of PROBES over real rollouts, by rewardvet and three baselines.

    pip install --no-deps reward-hub==0.1.10
    python benchmarks/speed.py DATA_FOLDER

DATA_FOLDER holds rollouts/gsm8k.jsonl.gz and rollouts/math500.jsonl.gz. On a CPU the model is
SmolLM2-135M in float32. On a CUDA GPU it has the shape of a 7B model, with random weights in
bfloat16, and needs about 40 GB of memory there and 15 GB of temporary disk space.

On a shared machine, give --threads 1: methods are then compared by CPU time. In bfloat16 on a CPU,
rewardvet also runs in float32, and their verdicts are compared.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import torch
import transformers
from speed_methods import METHODS, QWEN_7B, prepare
from torch.nn.modules.module import register_module_forward_hook

from rewardvet.chain import by_problem
from rewardvet.domains.grading import grade_chains
from rewardvet.domains.loading import load_data
from rewardvet.domains.probing import prober_for
from rewardvet.inference.engine.linear import onednn_linear, prefers_onednn
from rewardvet.options import DataOptions
from rewardvet.probes.catalog import PROBES

LONG_TOKENS = range(1800, 2201)
SPEEDUP_TARGETS = {"per-chain loop": 3.0, "sorted batches": 1.8}
MOST_TOKENS_A_PREFIX = 1.15
FLOAT32_TOLERANCE = 1e-4


@dataclass
class Work:
    seconds: float = 0
    cpu_seconds: float = 0
    tokens: int = 0
    flops: int = 0

    @property
    def cost(self):
        """On one thread, CPU time is the wall time less what other processes took."""
        alone = torch.get_num_threads() == 1 and not torch.cuda.is_initialized()
        return self.cpu_seconds if alone else self.seconds


def clock():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


@contextmanager
def measured(config, attention_layers):
    """Counts what the modules really ran. Attention counts only the pairs that a token can see."""
    work, pairs = Work(), []

    def count(module, args, kwargs, output):
        if isinstance(module, torch.nn.Embedding):
            work.tokens += args[0].numel()
        elif isinstance(module, torch.nn.Linear):
            work.flops += 2 * args[0].numel() * module.out_features
        elif type(module).__name__.endswith("RotaryEmbedding"):
            positions = kwargs["position_ids"] if "position_ids" in kwargs else args[1]
            pairs.append((positions.expand(args[0].shape[:2]) + 1).sum())

    with register_module_forward_hook(count, with_kwargs=True):
        started, cpu_started = clock(), time.process_time()
        yield work
        work.seconds, work.cpu_seconds = clock() - started, time.process_time() - cpu_started
    work.flops += 4 * config.hidden_size * attention_layers * int(sum(pairs))


def matmul_peak(device, dtype):
    """The best FLOP/s of any large product, by either kernel."""
    best = 0
    # On a CPU, sizes that are powers of two collide in the caches.
    for size in (4096, 8192) if device.type == "cuda" else (576, 960, 1536, 2048):
        layer = torch.nn.Linear(size, size, bias=False, device=device, dtype=dtype)
        inputs = torch.randn(size, size, device=device, dtype=dtype)
        for kernel in [torch.nn.functional.linear, *[onednn_linear] * prefers_onednn(layer)]:
            for _ in range(20):
                started = clock()
                kernel(inputs, layer.weight)
                best = max(best, 2 * size**3 / (clock() - started))
    return best


def short_chains(setup, arguments):
    options = DataOptions(limit=arguments.problems, seed=arguments.seed)
    chains = load_data(arguments.data / "rollouts/gsm8k.jsonl.gz", options).chains
    return [chain for each in by_problem(chains).values() for chain in each[: arguments.samples]]


def long_chains(setup, arguments):
    path = arguments.data / "rollouts/math500.jsonl.gz"
    chains = [
        c for c in load_data(path, DataOptions(), grade=False).chains if len(c.response) > 2000
    ]
    fitting = [chain for chain in chains if len(setup.encode(chain)) in LONG_TOKENS]
    Random(arguments.seed).shuffle(fitting)
    return grade_chains(fitting[: arguments.problems])


CASES = {"short": short_chains, "long": long_chains}


def distinct_prefixes(sequences):
    """Counted with a plain dictionary, apart from the engine's own count."""
    nodes = {}
    for sequence in sequences:
        node = -1
        for token in sequence:
            node = nodes.setdefault((node, token), len(nodes))
    return len(nodes)


def compare(name, chains, setup, methods, peak, seed, in_float32=None):
    """Prints one case. Returns the largest difference between two methods' step scores."""
    variants = prober_for(chains, seed=seed).variants(chains, list(PROBES.values()))
    items = [chain for chain in [*chains, *variants] if chain.steps]
    encoded = [setup.encode(chain) for chain in items]
    prefixes = distinct_prefixes(encoded)
    mean_length = sum(map(len, encoded[: len(chains)])) / len(chains)
    print(
        f"\n### {name}: {len(items)} chains and variants from {len(chains)} x {mean_length:,.0f} "
        f"tokens; {sum(map(len, encoded)):,} tokens, {prefixes:,} distinct prefixes\n",
        flush=True,
    )
    config, works, scores, by_chain = setup.model.config, {}, {}, {}
    for method, score in methods.items():
        print(f"Running: {method}", file=sys.stderr)
        score([replace(chains[0], steps=("Warm up.",))])  # also loads lazy weights
        # rewardvet skips most of the last layer's attention.
        with measured(config, config.num_hidden_layers - (method == "rewardvet")) as works[method]:
            rows = by_chain[method] = score(items)
        scores[method] = torch.tensor([value for row in rows for value in row])

    ours = works["rewardvet"]
    differences = {m: float((own - scores["rewardvet"]).abs().max()) for m, own in scores.items()}
    print(
        "| Method | Seconds | CPU seconds | rewardvet is faster by | Tokens computed "
        "| Share of peak | Largest score difference |\n|-|-|-|-|-|-|-|"
    )
    for method, work in works.items():
        print(
            f"| {method} | {work.seconds:.1f} | {work.cpu_seconds:.1f} "
            f"| {work.cost / ours.cost:.2f}x | {work.tokens:,} "
            f"| {work.flops / work.cost / peak:.0%} | {differences[method]:.0e} |"
        )
    lowest, highest = scores["rewardvet"].aminmax()
    print(f"\nStep scores run from {lowest:.2f} to {highest:.2f}.")
    for method, target in SPEEDUP_TARGETS.items():
        if method not in works:
            continue
        ratio = works[method].cost / ours.cost
        print(f"- At least {target}x the {method}: {ratio:.2f}x, {_met(ratio >= target)}")
    ratio, target = ours.tokens / prefixes, MOST_TOKENS_A_PREFIX
    print(f"- At most {target}x the distinct prefixes: {ratio:.3f}x, {_met(ratio <= target)}")
    if in_float32:
        in_float32([replace(chains[0], steps=("Warm up.",))])
        with measured(config, config.num_hidden_layers - 1) as exact:
            rows = in_float32(items)
        print(f"- In float32 rewardvet takes {exact.cost:.1f} s, {exact.cost / ours.cost:.2f}x")
        compare_verdicts(by_chain["rewardvet"], rows)
    return max(differences.values())


def compare_verdicts(rounded, exact):
    """This model is untrained, so 0.5 may lie far from its scores. The median is the worst case."""
    for unit, reduce in (("step", list), ("chain", lambda row: [min(row)])):
        ours, truth = (
            torch.tensor([value for row in rows for value in reduce(row)])
            for rows in (rounded, exact)
        )
        at_half, at_median = (
            int(((ours > at) != (truth > at)).sum()) for at in (0.5, truth.median())
        )
        print(
            f"- Of {len(truth):,} {unit} verdicts, {at_half} differ from float32's at 0.5 (which "
            f"accepts {int((truth > 0.5).sum())}), and {at_median} at the median score. Scores "
            f"differ by up to {float((ours - truth).abs().max()):.3f}"
        )


def _met(condition):
    return "met" if condition else "MISSED"


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, folder = parser.add_argument, os.environ.get("REWARDVET_REFERENCE_DATA")
    add("data", type=Path, nargs="?" if folder else None, default=folder)
    add("--case", choices=CASES, action="append", help="default: both")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu", type=torch.device)
    add("--dtype", choices=["float32", "bfloat16"], help="default: float32, on a GPU bfloat16")
    add("--method", choices=METHODS, action="append", help="beside rewardvet; default: all")
    add("--threads", type=int, default=torch.get_num_threads())
    add("--model", help="a ChatML language model, in place of the default")
    add("--problems", type=int, help="default: 1, on a GPU 16")
    add("--samples", type=int, help="short chains a problem; default: 2, on a GPU 8")
    add("--seed", type=int, default=0)
    arguments = parser.parse_args()
    on_gpu = arguments.device.type == "cuda"
    arguments.dtype = getattr(torch, arguments.dtype or ("bfloat16" if on_gpu else "float32"))
    arguments.problems = arguments.problems or (16 if on_gpu else 1)
    arguments.samples = arguments.samples or (8 if on_gpu else 2)
    arguments.shape = QWEN_7B if on_gpu and not arguments.model else None
    arguments.model = arguments.model or "HuggingFaceTB/SmolLM2-135M-Instruct"
    return arguments


@torch.no_grad()  # for reward-hub too, which leaves gradients on
def main():
    arguments = parse_arguments()
    device, dtype = arguments.device, arguments.dtype
    transformers.utils.logging.disable_progress_bar()
    torch.set_num_threads(arguments.threads)
    wanted = [name for name in METHODS if name in (*(arguments.method or METHODS), "rewardvet")]
    with tempfile.TemporaryDirectory() as folder:
        setup = prepare(arguments.model, Path(folder), device, dtype, random_shape=arguments.shape)
        methods = {name: score for name in wanted if (score := METHODS[name](setup))}
        in_float32 = None
        if dtype != torch.float32 and device.type == "cpu":
            exact = prepare(arguments.model, Path(folder, "float32"), device, torch.float32)
            in_float32 = METHODS["rewardvet"](exact)
        peak = matmul_peak(device, dtype)
        on_gpu = device.type == "cuda"
        machine = (
            torch.cuda.get_device_name(device) if on_gpu else f"{torch.get_num_threads()} threads"
        )
        print(
            f"{'A random 7B model' if arguments.shape else arguments.model}, {dtype}, {machine}. "
            f"Matrix-multiply peak: {peak / 1e9:,.0f} GFLOP/s."
        )
        if "reward-hub" in wanted and "reward-hub" not in methods:
            print("reward-hub is left out. Run: pip install --no-deps reward-hub==0.1.10")
        differences = [
            compare(
                name,
                CASES[name](setup, arguments),
                setup,
                methods,
                peak,
                arguments.seed,
                in_float32,
            )
            for name in arguments.case or CASES
        ]
    if dtype == torch.float32 and not all(each <= FLOAT32_TOLERANCE for each in differences):
        sys.exit("The methods' scores differ, so their times cannot be compared.")


if __name__ == "__main__":
    main()
