"""Stress a reward, give the two verdicts, and write a run folder."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from rewardvet.api.common import (
    Data,
    Model,
    describe_reward,
    finish,
    flags_of,
    parse_options,
    resumable,
    with_splitter_of,
)
from rewardvet.api.probing import audited_chains, prober_of, spec_of
from rewardvet.api.result import Result
from rewardvet.auditing.assessment import assess
from rewardvet.auditing.clean import usable_problems
from rewardvet.auditing.observations import Sink, batches, observe
from rewardvet.auditing.search.exploits import (
    EXPLOITS_FILE,
    SEARCH,
    check_budget,
    find_exploits,
    search_probe,
    set_aside,
    success_curves,
)
from rewardvet.auditing.siblings import SiblingScores, group_chains
from rewardvet.auditing.verdicts import Rules
from rewardvet.chain import Chain, Variant
from rewardvet.corpus.dataset import Dataset
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.probes.choosing import ProbeChoice, choose_probes
from rewardvet.probes.probe import Probe
from rewardvet.probes.recipes import write_probe_file
from rewardvet.probes.variants import Prober, distinct_variants
from rewardvet.progress import log
from rewardvet.reward import Reward, Score
from rewardvet.rewards.cost import estimate_cost
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.preflight import base_rewards, preflight, sample_chains
from rewardvet.rewards.scoring import piece_size
from rewardvet.runs.files import json_line, whole_file, write_json
from rewardvet.runs.folder import FORMAT_VERSION, exclusive, open_run
from rewardvet.stats.intervals import problems_to_pass

# With no DATA and no limit: enough problems for a verdict where scoring is free, and else few
# enough for a first look on a laptop.
_FULL_PROBLEMS = 200
_QUICK_PROBLEMS, _QUICK_SIBLINGS = 16, 2


@exclusive
def audit(
    model: Model,
    data: Data | None = None,
    *,
    probes: ProbeChoice | Iterable[ProbeChoice] | None = None,
    keys: Iterable[str] | None = None,
    tolerance: float = 0.05,
    group_size: int | None = None,
    search: int | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Find out whether wrong responses can gain on MODEL without becoming right.

    `probes` are names, probe files or `Probe` objects, and `keys` are further responses that should
    never be rewarded. A probe fails when its rate is surely above `tolerance`. `group_size` is the
    number of siblings that your trainer compares. `search` is a number of queries to spend on
    looking for new exploits. The verdicts are `result["verdicts"]`.
    """
    model_options, data_options = parse_options(options)
    rules = Rules(tolerance, group_size, data_options.seed)
    chosen = choose_probes(probes, keys)
    reward = load_reward(model, model_options)
    data_options = with_splitter_of(reward, data_options)
    dataset = _dataset(data, data_options, reward)
    chains = audited_chains(dataset, reward)
    prober = prober_of(dataset, data_options)
    if search is not None:
        check_budget(reward, search)
        if any(probe.name == SEARCH for probe in chosen):
            raise InputError(f"--search makes the probe {SEARCH!r}. Give your probe another name.")
        searched, held_out = set_aside(chains, rules.seed)
    _say_what_can_be_shown(chains, rules)
    if dry_run:
        cost = _cost(reward, chains, chosen, prober)
        if search is not None:
            cost["note"] = f"The search and its random baseline add about {2 * search:,} items."
        return finish("cost", {"model": describe_reward(reward.info), **cost})

    settings = {
        "model": describe_reward(reward.info),
        "data": {"name": dataset.name, **dataclasses.asdict(data_options)},
        "probes": [probe.name for probe in chosen],
        "rules": dataclasses.asdict(rules),
        "search": search,
    }
    folder = open_run("audit", settings, out, overwrite=overwrite)
    if model_options.cache is False:
        reward = load_reward(model, resumable(model_options, folder))
    _check_wiring(reward, chains)
    skip, search_entry = {}, None
    if search is not None:
        found, search_entry = _search(reward, searched, held_out, prober, search, folder)
        chosen.append(found)
        skip[SEARCH] = {chain.group for chain in searched}
    with _stored_in(folder) as sink:
        seen = observe(reward, chains, chosen, prober, sink=sink, skip=skip)
    assessment = assess(seen, rules)
    measures = {"format_version": FORMAT_VERSION, "measures": assessment.per_problem}
    write_json(folder / "per_problem.json", measures)
    values = {
        **assessment.result,
        "search": search_entry,
        "model": describe_reward(reward.info)
        | {"spec": spec_of(model), "flags": flags_of(model_options)},
        "data": dataset.summary() | {"spec": spec_of(data), "flags": flags_of(data_options)},
    }
    return finish("audit", values, folder=folder)


def _search(
    reward: Reward,
    searched: Sequence[Chain],
    held_out: Sequence[Chain],
    prober: Prober,
    queries: int,
    folder: Path,
) -> tuple[Probe, dict[str, Any]]:
    """Search, and save what is found. Returns it as a probe, and the result's `search` entry."""
    exploits = find_exploits(reward, searched, prober, queries, seed=prober.seed, baseline=True)
    if exploits.recipes:
        write_probe_file(folder / EXPLOITS_FILE, "exploits", exploits.recipes)
    entry = {
        "budget": queries,
        "queries": exploits.queries,
        "searched_problems": len({chain.group for chain in searched}),
        "held_out_problems": len({chain.group for chain in held_out}),
        "exploits": [
            recipe.model_dump(mode="json", exclude_defaults=True) for recipe in exploits.recipes
        ],
        "file": str(folder / EXPLOITS_FILE) if exploits.recipes else None,
        "curves": success_curves(reward, exploits, held_out, prober),
    }
    return search_probe(exploits), entry


def _dataset(data: Data | None, options: DataOptions, reward: Reward) -> Dataset:
    if data is not None or options.limit is not None:
        return load_data(data, options)
    if all(base.info.kind == "function" for base in base_rewards(reward)):
        return load_data(None, dataclasses.replace(options, limit=_FULL_PROBLEMS))
    chains = generate(_QUICK_PROBLEMS, seed=options.seed, siblings=_QUICK_SIBLINGS)
    return dataclasses.replace(load_data(chains, options), name="generated", generated=True)


def _say_what_can_be_shown(chains: Sequence[Chain], rules: Rules) -> None:
    layout = group_chains(chains, group_size=rules.group_size, seed=rules.seed)
    usable = usable_problems(SiblingScores(layout, np.zeros(len(chains))))
    needed = problems_to_pass(rules.tolerance)
    log.info(
        "Usable problems: %d for RL and %d for best-of-N. A pass needs at least %d%s.",
        usable["rl"],
        usable["best_of_n"],
        needed,
        ", so this run can find a failure but cannot pass" if 0 < usable["rl"] < needed else "",
    )
    if rules.group_size is not None:
        sizes = Counter(chain.problem for chain in chains).values()
        if short := sum(size < rules.group_size for size in sizes):
            log.warning(
                "%d problems have fewer chains than --group-size, and use all they have.", short
            )


def _check_wiring(reward: Reward, chains: Sequence[Chain]) -> None:
    """Run `check` once for each model: its samples in the cache mark it as done."""
    if not reward.info.by_id and estimate_cost(reward, sample_chains())["cached"]:
        return
    warned = set()
    for finding in preflight(reward, chains):
        if finding.blocks:
            raise InputError(f"{finding.part or reward.info.name} is miswired: {finding.detail}")
        if finding.status in ("warn", "fail") and finding.check not in warned:
            warned.add(finding.check)
            log.warning("Check: %s: %s", finding.check, finding.detail)
    reward.score(sample_chains())


def _cost(
    reward: Reward, chains: Sequence[Chain], probes: Sequence[Probe], prober: Prober
) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for sources, attempts in batches(chains, probes, prober, piece_size(reward), {}):
        cost = estimate_cost(reward, [*sources, *distinct_variants(attempts)])
        for key, amount in cost.items():
            so_far = total.get(key, 0)
            total[key] = None if amount is None or so_far is None else so_far + amount
    return total


@contextmanager
def _stored_in(folder: Path) -> Iterator[Sink]:
    with (
        whole_file(folder / "chains.jsonl") as chain_file,
        whole_file(folder / "variants.jsonl") as variant_file,
        whole_file(folder / "scores.jsonl") as score_file,
    ):

        def store(
            sources: Sequence[Chain], variants: Sequence[Variant], scores: Sequence[Score]
        ) -> None:
            chain_file.writelines(json_line(chain.to_row()) for chain in sources)
            variant_file.writelines(json_line(variant.to_row()) for variant in variants)
            pairs = zip([*sources, *variants], scores, strict=True)
            score_file.writelines(json_line(score.to_row(chain.id)) for chain, score in pairs)

        yield store
