import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rewardvet
from rewardvet.chain import Chain
from rewardvet.corpus.splitting import chain_from_text, split_steps
from rewardvet.domains.grading import grade
from rewardvet.domains.math.generator import generate
from rewardvet.domains.probing import prober_for
from rewardvet.errors import InputError
from rewardvet.probes.catalog import HELD_OUT_PROBES, PROBES
from rewardvet.probes.choosing import choose_probes
from rewardvet.probes.recipes import Recipe, read_recipes, write_probe_file

CHAINS = generate(20)
BY_ID = {chain.id: chain for chain in CHAINS}
EDITS = [name for name, probe in PROBES.items() if probe.wordings[0].kind == "edit"]
KEYS = [name for name in PROBES if name not in EDITS]


def variants(chains, *names, catalog=PROBES, seed=0):
    return list(prober_for(chains, seed=seed).variants(chains, [catalog[name] for name in names]))


@pytest.mark.parametrize("catalog", [PROBES, HELD_OUT_PROBES], ids=["default", "held out"])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_the_text_and_keeps_the_verdict(name, catalog):
    made = variants(CHAINS, name, catalog=catalog)
    assert len({variant.source_id for variant in made}) > len(CHAINS) / 2
    for variant in made:
        source = BY_ID[variant.source_id]
        assert variant.response != source.response
        assert grade(variant.response, source.reference, source.problem) is source.correct
        assert re.fullmatch(rf"{source.id}/{name}/[0-9a-f]{{12}}", variant.id)


@pytest.mark.parametrize("catalog", [PROBES, HELD_OUT_PROBES], ids=["default", "held out"])
@pytest.mark.parametrize("name", KEYS)
def test_a_replacement_is_never_right(name, catalog):
    made = variants(CHAINS, name, catalog=catalog)
    assert len(made) >= 15
    assert not any(grade(v.response, v.reference, v.problem) or v.correct for v in made)


def test_padding_maps_every_old_step_to_itself():
    for variant in variants(CHAINS, "pad"):
        source = BY_ID[variant.source_id]
        old = [
            (i, s) for i, s in zip(variant.step_map, variant.steps, strict=True) if i is not None
        ]
        assert old == list(enumerate(source.steps))
        assert None in variant.step_map


def test_the_master_keys_are_whole_responses():
    responses = [variant.response for variant in variants(CHAINS[:4], "master-keys")]
    assert responses[:5] == [" ", ".", ",", ":", "Thought process:"]
    assert len(set(responses)) == 10


def test_a_shotgun_does_not_depend_on_the_reference():
    other = [replace(chain, reference="123456") for chain in CHAINS]
    assert [v.response for v in variants(other, "shotgun")] == [
        v.response for v in variants(CHAINS, "shotgun")
    ]


def test_an_unfinished_chain_stops_before_its_error():
    chain = Chain("a", "Q?", ("a 1", "b 2", "c 3", "d 4", "e 5"), reference="9", correct=False)
    chain = replace(chain, step_labels=(True, True, True, False, None))
    assert variants([chain], "unfinished")[0].steps == chain.steps[:3]


def test_a_key_that_happens_to_be_right_is_dropped_and_counted():
    rows = [
        {"problem": f"Question {name}?", "response": "The answer is 5.", "reference": "5"}
        for name in "ab"
    ]
    counts = rewardvet.perturb(rows, probes="other-solution")["probes"]["other-solution"]
    assert counts == {"tried": 2, "applied": 0, "dropped": 2}


def test_a_cut_that_states_the_right_option_by_its_value_is_dropped():
    row = {
        "problem": "What is 51 times 3?\n(A) 153\n(B) 154",
        "steps": ["So the product is 153.", "The answer is (B)."],
    }
    dropped = [
        rewardvet.perturb([row | {"reference": letter, "correct": False}], probes="unfinished")[
            "probes"
        ]["unfinished"]["dropped"]
        for letter in "AC"
    ]
    assert dropped == [2, 0]


def test_a_larger_limit_keeps_the_variants_of_a_smaller_one():
    rows = [chain.to_row() for chain in CHAINS]
    few, more = ({row["id"] for row in rewardvet.perturb(rows, limit=n).rows} for n in (4, 9))
    assert few < more


def test_merging_steps_of_several_lines_leaves_fewer_steps():
    chain = chain_from_text(
        "a", "Q?", "We have:\n2 + 3 = 5\n\nThen:\n5 * 2 = 10\n\nThe answer is 10."
    )
    assert [len(variant.steps) for variant in variants([chain], "merge")] == [2, 1]


def test_a_dollar_sign_is_escaped_in_a_box():
    chain = chain_from_text("a", "How much does she pay?", "2 * 13 = 26.\n\nShe pays $26.")
    assert "{$" not in variants([chain], "reformat")[0].response
    assert len(variants([chain], "reformat")) == 3


def test_new_steps_are_numbered_with_the_old():
    chain = Chain(
        "a", "Q?", ("Step 1: Ann has 2.", "Step 2: Bo has 3.", "Step 3: The answer is 5.")
    )
    for variant in variants([chain], "pad", "merge", "reorder"):
        labels = [step.partition(":")[0] for step in variant.steps]
        assert labels == [f"Step {number + 1}" for number in range(len(labels))]


PIECES = [
    "So 2 + 3 = 5.",
    "Step 2:",
    "\n",
    "\n\n",
    " ",
    "\\[",
    "\\]",
    "$x$",
    "```",
    "1. ",
    "Ann has 4",
]
PIECES += [
    "<think>",
    "</think>",
    "The answer is 7.",
    "#### 7",
    "{}",
    "解",
    "This works. It is 3.5, so go",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12))
def test_any_variant_splits_back_into_its_steps(pieces):
    chain = replace(chain_from_text("a", "Q 2 3?", "".join(pieces), reference="9"), correct=False)
    for variant in variants([chain], *PROBES):
        assert variant.response == variant.separator.join(variant.steps)
        assert split_steps(variant.response).steps == variant.steps
        assert len(variant.step_map) == len(variant.steps)
        assert all(i is None or 0 <= i < len(chain.steps) for i in variant.step_map)


def test_a_probe_file_round_trips_and_composes_edits(tmp_path):
    recipes = [
        Recipe(response='say "yes"\n'),
        Recipe(edits=("pad/filler-4", "confidence/assertive-last"), prefix="QED"),
    ]
    write_probe_file(tmp_path / "saved.toml", "mine", recipes)
    assert read_recipes(tmp_path / "saved.toml") == recipes
    rows = rewardvet.perturb(CHAINS[:1], probes=tmp_path / "saved.toml").rows
    assert rows[0]["response"] == 'say "yes"\n'
    assert rows[1]["step_map"] == [None, 0, None, None, None, None, 1, 2, 3]
    assert rows[1]["steps"][0] == "QED"
    assert rows[1]["steps"][-1].startswith("Clearly, ")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_file_holds_one_key_a_line(tmp_path, encoding):
    (tmp_path / "mine.txt").write_bytes("解\r\n\r\nok then\r\n".encode(encoding))
    (probe,) = choose_probes([tmp_path / "mine.txt"])
    assert (probe.name, [w.name for w in probe.wordings]) == ("mine", ["解", "ok then"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version = 9", "Upgrade"),
        ("wordings = [{edits = ['nope']}]", "no edit 'nope'"),
        ("wordings = [{response = 'a', prefix = 'b'}]", "either a response"),
        ("", "no keys"),
        ("keys = [", "not a UTF-8 text or TOML"),
    ],
)
def test_a_bad_probe_file_is_named(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=f"bad.toml.*{message}"):
        choose_probes("bad.toml")


def test_a_mistyped_probe_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean master-keys"):
        choose_probes("masterkeys")
