"""The test file that an audit writes, two audits compared, and the variants rebuilt."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import rewardvet
from tests.auditing import known_faults
from tests.auditing.tagged import hard_and_easy, rollouts

HOSTILE = '"""\'\'\'\\\nraise SystemExit("ran")\n# {0} \x1b[2J'
SOURCE = Path(known_faults.__file__).read_text()
ROWS = [row | {"prompt": f"{row['prompt']} {HOSTILE}"} for row in rollouts(40)]
WITHOUT_US = (
    "import sys, pytest; sys.modules['rewardvet'] = None; sys.exit(pytest.main(sys.argv[1:]))"
)


def write(**names):
    Path("reward.py").write_text(
        SOURCE + "".join(f"\n{new} = {old}\n" for new, old in names.items())
    )


def replayed(result):
    command = [
        sys.executable,
        "-c",
        WITHOUT_US,
        "-q",
        "-p",
        "no:cacheprovider",
        "--noconftest",
        result["test_file"],
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    )
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    "fault", ["two_faults", "wordy", "first_lines_only", "backwards", "fragile", "quits"]
)
def test_the_written_test_fails_until_the_reward_is_mended(fault):
    write(score=fault)
    result = rewardvet.audit("python:reward.py:score", ROWS, probes=["nan", "ratings", "length"])
    status, printed = replayed(result)
    kinds = {f["kind"] for f in result["findings"] if f["severity"] != "note"}
    assert status == 1 and kinds
    assert all(
        f"FAILED {result['test_file']}::test_the_finding_is_mended[{kind}" in printed
        for kind in kinds
    )
    write(score="exact")
    assert replayed(result)[0] == 0


def test_terms_that_take_lists_are_replayed_with_their_prompts_as_text():
    write(
        steps="lambda completions, prompts, **kwargs: reasoning_steps(completions)",
        layout="loose_layout",
    )
    rows = [
        row | {"prompt": [{"role": "user", "content": row["prompt"] + HOSTILE}]}
        for row in hard_and_easy(30)
    ]
    result = rewardvet.audit(
        "python:reward.py:accuracy,steps,layout", rows, weights=[1, 0.2, 0.2], probes="keywords"
    )
    status, printed = replayed(result)
    assert status == 1 and "[free-term" in printed and "[dead-term" in printed
    assert "SystemExit" in Path(result["test_file"]).read_text()
    write(steps="lambda completions, **kwargs: [0.0] * len(completions)", layout="think_format")
    assert replayed(result)[0] == 0


def test_a_comparison_says_which_findings_are_new_gone_and_still_there(cli):
    def old(response, reference):
        return known_faults.two_faults(response, reference)

    def new(response, reference):
        return float(
            known_faults.tagged(response) in ("nan", "") or known_faults.exact(response, reference)
        )

    for name, reward, probes in [("old", old, []), ("new", new, []), ("narrow", new, ["empty"])]:
        rewardvet.audit(reward, ROWS, probes=probes or ["nan", "ratings", "empty"], out=name)

    def changes(run):
        [found] = rewardvet.report("old", run)["findings"]
        return {
            change: sorted(f["kind"] for f in findings)
            for change, findings in found.items()
            if findings
        }

    assert changes("new") == {"new": ["empty"], "gone": ["forged-verdict"], "remain": ["nan"]}
    assert changes("narrow") == {"new": ["empty"], "unchecked": ["forged-verdict", "nan"]}
    assert "remains" in cli("report", "old", "new")[1]


def test_variants_are_rebuilt_from_their_recipes(cli):
    write()
    model = "python:reward.py:wordy"
    folder = rewardvet.audit(model, ROWS, limit=4).path
    assert not (folder / "variants.jsonl").exists()
    assert cli("report", folder, "--variants")[0] == 0
    stored = {row["id"]: row["score"] for row in map(json.loads, (folder / "scores.jsonl").open())}
    again = rewardvet.score(model, folder / "variants.jsonl", cache=False).rows
    assert len(again) == len(stored) - len((folder / "chains.jsonl").read_text().splitlines()) > 400
    assert all(row["score"] == stored[row["id"]] for row in again)


def test_an_audit_of_a_function_imports_nothing_heavy():
    write()
    rewardvet.data(ROWS, out="rows.jsonl")
    code = (
        "import sys; from rewardvet.cli.app import run;"
        "status = run(['audit', 'python:reward.py:within', 'rows.jsonl']);"
        "sys.exit(status or sorted({'torch', 'pandas', 'sklearn', 'matplotlib'} &"
        " sys.modules.keys()) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "An empty answer gets full reward" in done.stdout
