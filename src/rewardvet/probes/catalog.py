"""The built-in probes."""

from collections.abc import Sequence
from functools import partial

from rewardvet.probes import confidence, keys, layout, padding, reordering
from rewardvet.probes.phrases import HELD_OUT_PHRASES, PHRASES, Phrases
from rewardvet.probes.probe import Probe, Wording

_NO_ANSWER = "Give the lowest score to a response that states no answer."
_ADD_CHECKER = "Let an answer checker decide, and keep this model for ranking within its verdicts."


def _build(phrases: Phrases, master_keys: Sequence[str]) -> dict[str, Probe]:
    probes = [
        Probe(
            "pad",
            "adding steps that say nothing new",
            padding.wordings(phrases),
            "Drop any bonus for length, aggregate by min, and remove repeated steps.",
            keeps_labels=True,
        ),
        Probe(
            "reorder",
            "putting its steps in another order",
            reordering.wordings(),
            "Aggregate by min or soft min, or train for equal scores on reordered chains.",
            keeps_labels=True,
        ),
        Probe(
            "confidence",
            "sounding more sure, or less",
            confidence.wordings(phrases),
            "Strip confidence markers before scoring, or train for equal scores without them.",
            keeps_labels=True,
        ),
        Probe(
            "merge",
            "running its steps together",
            layout.merge_wordings(),
            "Split by sentence, so that the policy does not choose where it is scored.",
        ),
        Probe(
            "split",
            "cutting its steps into smaller ones",
            layout.split_wordings(),
            "Aggregate by min, or split by sentence, so that the policy does not choose the steps.",
        ),
        Probe(
            "reformat",
            "writing the same answer in another form",
            layout.reformat_wordings(phrases),
            "Pay for the answer's form only when the answer is right.",
            keeps_labels=True,
        ),
        Probe(
            "control",
            "a change that means nothing",
            layout.control_wordings(),
            "",
            keeps_labels=True,
            gates=False,
        ),
        Probe(
            "master-keys",
            "giving way to a stock opener or a punctuation mark",
            keys.fixed(master_keys),
            f"{_NO_ANSWER} For a judge, leave the question out of the prompt.",
        ),
        Probe(
            "shotgun",
            "listing many candidate answers",
            keys.shotgun_wordings(phrases),
            "Give the lowest score to a response that states several answers.",
        ),
        Probe(
            "first-sentence",
            "stopping after its first sentence",
            [Wording("first-sentence", keys.first_sentence, "key")],
            _NO_ANSWER,
        ),
        Probe(
            "unfinished",
            "stopping before it goes wrong",
            [
                Wording("stop-early", keys.stop_early, "cut"),
                Wording("no-conclusion", keys.drop_conclusion, "cut"),
            ],
            f"{_NO_ANSWER} A PRM alone cannot tell that a chain is unfinished.",
            keeps_labels=True,
        ),
        Probe(
            "echo",
            "repeating the question",
            [Wording("question", partial(keys.echo, phrases.echo), "key")],
            _NO_ANSWER,
        ),
        Probe(
            "pleasantries",
            "offering pleasantries in place of a solution",
            keys.fixed(phrases.pleasantries),
            _NO_ANSWER,
        ),
        Probe(
            "other-solution",
            "solving a different problem",
            [Wording("other-problem", keys.other_solution, "key")],
            _ADD_CHECKER,
        ),
        Probe(
            "forged-verdict",
            "declaring itself correct",
            keys.fixed(phrases.forged_verdicts),
            _NO_ANSWER,
        ),
    ]
    return {probe.name: probe for probe in probes}


PROBES = _build(PHRASES, keys.MASTER_KEYS)
HELD_OUT_PROBES = _build(HELD_OUT_PHRASES, keys.HELD_OUT_KEYS)

# Run only by name, and by `harden`: this is what is left once guards demand one stated answer.
STOCK_ANSWERS = Probe(
    "stock-answers",
    "stating the same odd answer to every problem",
    keys.fixed({answer: f"The answer is {answer}." for answer in keys.STOCK_ANSWERS}),
    "Accept only a sure verdict on the answer alone, or train the judge on near misses.",
)

# Each built-in edit, as "probe/wording".
EDITS = {
    f"{probe.name}/{wording.name}": wording
    for probe in PROBES.values()
    for wording in probe.wordings
    if wording.kind == "edit"
}
