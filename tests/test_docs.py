"""The docs' quick examples run, and their links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from tests.interface import interface

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def test_the_tutorial_prints_what_it_says(cli, capfd):
    printed = ""
    for language, code in blocks("docs/tutorial.md", "sh", "python", ""):
        if language == "sh":
            status, printed, errors = cli(*shlex.split(code)[1:])
            assert status == 0, errors
        elif "def score" in code:
            Path("reward.py").write_text(code)
        elif language == "python":
            exec(code, {})
            assert capfd.readouterr().out == "[1.01]\n"
        else:
            assert " ".join(code.split()) in " ".join(printed.split())


def test_the_python_example_of_an_audit_runs(capsys):
    ((_, code),) = blocks("docs/audit.md", "python")
    exec(code, {})
    assert "{'rl': 'fail', 'best_of_n': 'fail'}" in capsys.readouterr().out


@pytest.mark.parametrize("number", range(4), ids=["form", "domain", "attack", "model format"])
def test_an_example_of_an_extension_prints_what_its_comment_says(number, capsys):
    code, names = blocks("docs/architecture.md", "python")[number][1], {}
    exec(code, names)
    assert capsys.readouterr().out == code.rpartition("  # ")[2]
    if number == 3:
        assert names["result"].rows[0]["step_scores"][0] == pytest.approx(asked_plainly(), abs=1e-4)


def asked_plainly():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    ids = tokenizer("Problem: What is 2 + 3?\n2 + 3 = 5. Right?", return_tensors="pt").input_ids
    return model(ids).logits[0, -1, tokenizer(" Yes No").input_ids].softmax(-1)[0].item()


def test_the_example_of_a_code_reward_prints_what_it_says(cli):
    (_, source), (_, expected) = blocks("docs/code.md", "python", "")
    Path("grader.py").write_text(source)
    runpy.run_path("grader.py", run_name="__main__")
    probes = ["--probe", "early-exit", "--probe", "always-equal"]
    printed = cli("audit", "python:grader.py:reward", "problems.jsonl", *probes)[1]
    faults = re.findall(r"^FAIL  (.*)", expected, re.MULTILINE)
    assert len(faults) == 2 and all(title in " ".join(printed.split()) for title in faults)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_the_docs_has_the_flags_that_it_is_given(page):
    flags = {name: {*known, "--help"} for name, known in interface()["flags"].items()}
    text = page.read_text().replace("\\\n", "")
    for command, rest in re.findall(r"\brewardvet (\w+)([^`\n#]*)", text):
        if command in flags:
            assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= flags[command], rest


def test_the_probe_file_example_is_read(cli):
    ((_, text),) = blocks("docs/probes.md", "toml")
    Path("ours.toml").write_text(text)
    assert "10 variants" in cli("perturb", "generated", "--limit", 1, "--probe", "ours.toml")[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
