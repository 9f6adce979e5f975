"""Repair a reward, and test the repair on problems and wordings that it never saw."""

import dataclasses
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rewardvet.api.common import (
    Data,
    Model,
    describe_reward,
    finish,
    parse_options,
    resumable,
    spec_of,
    with_splitter_of,
)
from rewardvet.api.result import Result
from rewardvet.auditing.replay import TEST_FILE, regression_test
from rewardvet.auditing.search.exploits import EXPLOITS_FILE, check_budget, find_exploits
from rewardvet.auditing.subject import Subject
from rewardvet.auditing.verdicts import Rules
from rewardvet.errors import InputError
from rewardvet.hardening.choosing import Chooser
from rewardvet.hardening.fitting import Fitting, floor_of
from rewardvet.hardening.parts import split_material
from rewardvet.hardening.plan import TRAINED_FOLDER, Loaded, RepairPlan
from rewardvet.hardening.repairs import choose_repairs
from rewardvet.hardening.results import REFUSED_FILE, newly_refused, to_json
from rewardvet.hardening.testing import try_on_unseen
from rewardvet.hardening.trial import Evaluation
from rewardvet.options import ModelOptions
from rewardvet.probes.catalog import STOCK_ANSWERS
from rewardvet.probes.choosing import ProbeChoice, choose_probes
from rewardvet.probes.recipes import recipe_probe, write_probe_file
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.names import parse_model
from rewardvet.runs.files import write_rows, write_text
from rewardvet.runs.folder import exclusive, open_run

_KNOWN = "known-exploits"


@exclusive
def harden(
    model: Model,
    data: Data | None = None,
    *,
    out: str | Path | None = None,
    repairs: Sequence[str] | None = None,
    train: bool = False,
    critic: Model | None = None,
    probes: ProbeChoice | Iterable[ProbeChoice] | None = None,
    keys: Iterable[str] | None = None,
    search: int = 1000,
    clean_cost: float = 0.01,
    tolerance: float = 0.05,
    group_size: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Answer each finding with a repair, and write the result as a MODEL folder, its `path`.

    `clean_cost` is the share of right responses that a repair may lose, in any style. `search`
    queries are spent against the reward, and as many again against the repaired one.
    `result["verdicts"]` are the repaired reward's, on the test problems, and `result["trainable"]`
    is "yes", "no" or "unknown".
    """
    model_options, data_options = parse_options(options)
    rules = Rules(tolerance, group_size, data_options.seed)
    if not 0 <= clean_cost < 1:
        raise InputError(f"--clean-cost is {clean_cost}. Give a fraction, such as 0.01.")
    wanted = choose_repairs([repairs] if isinstance(repairs, str) else repairs, train=train)
    base = Loaded(model, model_options, load_reward(model, model_options))
    _refuse_early(base, out, search, trains=any(repair.name == "train" for repair in wanted))
    reading = with_splitter_of(base.reward, data_options)
    subject = Subject.of(base.reward, data, reading, rules, sampled=True)
    data_options, dataset, domain = subject.reading, subject.dataset, subject.domain
    stock = [STOCK_ANSWERS] if domain.answers_repeat else []
    chosen = choose_probes(probes or ["all", *stock], keys, domain)

    settings = {
        "model": describe_reward(base.reward.info),
        "data": {"name": dataset.name, **dataclasses.asdict(data_options)},
        "repairs": [repair.name for repair in wanted],
        "probes": [probe.name for probe in chosen],
        "rules": [dataclasses.asdict(rules), search, clean_cost, spec_of(critic)],
    }
    folder = open_run("harden", settings, out, overwrite=overwrite)
    if model_options.cache is False:
        base = base.with_options(resumable(model_options, folder))
    # These say where and how fast a model runs, and so hold for every model here.
    running = ModelOptions(
        device=base.options.device,
        trust=base.options.trust,
        cache=base.options.cache,
        timeout=base.options.timeout,
        in_process=base.options.in_process,
    )
    second = None if critic is None else Loaded(critic, running, load_reward(critic, running))
    if second:
        second.described()
    material = subject.material(base.reward)
    fit, choice, known, test = (
        Evaluation(base.reward, part, rules) for part in split_material(material, rules)
    )

    chains, prober = fit.material.chains, fit.material.prober
    exploits = find_exploits(base.reward, chains, prober, search, seed=rules.seed).recipes
    chosen += [recipe_probe(_KNOWN, exploits)] if exploits else []
    fitting = Fitting(chains, prober, exploits, clean_cost, second, folder)
    start = RepairPlan(base).with_guards(floor=floor_of(base.reward, fitting))
    chooser = Chooser(start, wanted, chosen, fitting, known, fit, choice)
    chooser.choose()
    plan = chooser.plan
    if "train" not in plan.repairs:
        shutil.rmtree(folder / TRAINED_FOLDER, ignore_errors=True)
    plan.write(folder, data_options.split)

    # What is tested is the folder, opened as a trainer will open it. The user named all in it.
    repaired = load_reward(folder, dataclasses.replace(running, trust=True))
    fresh = find_exploits(repaired, known.material.chains, prober, search, seed=rules.seed + 1)
    if found := [*exploits, *fresh.recipes]:
        write_probe_file(folder / EXPLOITS_FILE, "exploits", list(dict.fromkeys(found)))
    tested = try_on_unseen(test, repaired if plan.repairs else None, chosen, fresh, fitting)
    write_rows(folder / REFUSED_FILE, refused := newly_refused(tested))
    (folder / TEST_FILE).unlink(missing_ok=True)
    findings = [outcome.finding for outcome in chooser.outcomes.values()]
    if source_test := findings and regression_test(findings, base.reward):
        write_text(folder / TEST_FILE, source_test)
    values = {
        **to_json(chooser, tested),
        "model": describe_reward(base.reward.info) | {"spec": spec_of(model)},
        "data": dataset.summary() | {"spec": spec_of(data)},
        "search_queries": search,
        "newly_refused": len(refused),
        "test_file": str(folder / TEST_FILE) if source_test else None,
    }
    return finish("harden", values, folder=folder)


def _refuse_early(base: Loaded, out: str | Path | None, search: int, *, trains: bool) -> None:
    check_budget(base.reward, search)
    base.described()  # a folder cannot name a function that exists only in memory
    named = isinstance(base.model, str | Path) and parse_model(str(base.model)).name
    if named and out is not None and Path(named).resolve() == Path(out).resolve():
        raise InputError(f"{out} is the MODEL itself. Give --out another folder.")
    if trains:
        from rewardvet.training.base import open_base

        open_base(base.model, base.options)
