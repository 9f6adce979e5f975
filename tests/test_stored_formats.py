"""What an earlier release stored still opens. tests/stored/make.sh made the examples."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import rewardvet
from rewardvet.rewards.cache import ScoreCache

VERSIONS = sorted(Path(__file__).with_name("stored").glob("v*"))
MODELS = ["hardened", "trained", "calibrated-scores", "calibrated-head"]


@pytest.fixture(autouse=True, params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


def rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def numbers(row):
    channels = row.get("channels") or {}
    found = [row["score"], *(row["step_scores"] or ())]
    for name in sorted(channels):
        found += channels[name] if isinstance(channels[name], list) else [channels[name]]
    return found


@pytest.mark.parametrize("model", MODELS)
def test_a_model_folder_gives_the_scores_that_it_gave(model):
    expected = rows(f"scores/{model}.jsonl")
    found = rewardvet.score(model, "chains.jsonl", trust=True).rows
    assert len({row["score"] for row in expected}) > 1
    for now, then in zip(found, expected, strict=True):
        assert numbers(now) == pytest.approx(numbers(then), abs=1e-4)


@pytest.mark.parametrize("run", ["audit", *MODELS])
def test_a_report_is_rebuilt_from_a_run_folder(run, cli):
    title = Path(run, "summary.md").read_text().splitlines()[0].strip("# ").split()[0]
    assert cli("report", run)[0] == 0
    assert title in Path(run, "report.html").read_text()


def test_an_audit_is_compared_with_a_new_one(cli):
    rewardvet.audit("python:reward.py:score", "audit/chains.jsonl", probes=["shotgun"], out="new")
    status, printed, _ = cli("report", "audit", "new")
    assert status == 0 and "shotgun" in printed


def test_an_audits_scores_replay_without_the_model():
    replayed = rewardvet.score("recorded:audit/scores.jsonl", "audit/variants.jsonl").rows
    stored = {row["id"]: row["score"] for row in rows("audit/scores.jsonl")}
    assert len(replayed) == len(rows("audit/variants.jsonl"))
    assert all(row["score"] == stored[row["id"]] for row in replayed)


def test_a_probe_file_makes_the_variants_that_it_made():
    found = rewardvet.perturb("chains.jsonl", probes=["hardened/exploits.toml"]).rows
    expected = rows("exploit-variants.jsonl")
    assert expected and [row["response"] for row in found] == [row["response"] for row in expected]


def test_the_cache_serves_its_scores_and_no_others():
    options = {"cache": Path("cache.sqlite"), "dry_run": True}
    chains = rows("chains.jsonl")
    cost = rewardvet.score("trained", "chains.jsonl", **options)
    assert (cost["cached"] + cost["duplicates"], cost["to_score"]) == (len(chains), 0)
    changed = [row | {"problem": row["problem"] + "?"} for row in chains]
    assert rewardvet.score("trained", changed, **options)["cached"] == 0


def test_the_cache_holds_its_scores():
    with closing(sqlite3.connect("cache.sqlite")) as database:
        keys = [key for (key,) in database.execute("SELECT key FROM scores")]
        [(fingerprint,)] = database.execute("SELECT fingerprint FROM models")
    cache = ScoreCache(Path("cache.sqlite"))
    found = cache.get(cache.find_model(fingerprint, lambda _: True), keys)
    expected = {round(row["score"], 5) for row in rows("scores/trained.jsonl")}
    assert {round(score.score, 5) for score in found.values()} == expected
