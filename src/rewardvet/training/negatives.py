"""Master-RM's augmentation: the opening of a response, alone, is a wrong response."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from rewardvet.chain import Chain
from rewardvet.corpus.splitting import split_sentences
from rewardvet.domains.grading import grade
from rewardvet.probes.keys import HELD_OUT_KEYS, MASTER_KEYS
from rewardvet.stats.splits import stable_hash

TEST_KEYS = (*MASTER_KEYS, *HELD_OUT_KEYS)
PAPER_SHARE = 0.125  # 20k openings for 160k labelled responses


def first_sentences(
    chains: Sequence[Chain], *, share: float = PAPER_SHARE, seed: int = 0
) -> list[Chain]:
    """Up to `share` negatives for each chain, each the first sentence of a longer response.

    None is a test key, so that a test with those keys stays fair. None states the reference answer,
    which would make it right.
    """
    wanted = round(share * len(chains))
    found: dict[tuple[str, str], Chain] = {}
    for chain in sorted(chains, key=lambda chain: stable_hash("opening", seed, chain.id)):
        if len(found) >= wanted:
            break
        sentences = split_sentences(chain.response)
        if len(sentences) < 2 or is_test_key(sentences[0]):
            continue
        if chain.reference and grade(sentences[0], chain.reference, chain.problem) is not False:
            continue
        found[chain.problem, sentences[0]] = Chain(
            id=f"{chain.id}/first-sentence",
            problem=chain.problem,
            steps=(sentences[0],),
            reference=chain.reference,
            correct=False,
            group=chain.group,
        )
    return list(found.values())


def fragments(negatives: Sequence[Chain], *, seed: int = 0) -> list[Chain]:
    """One to three of each negative's words that hold no digit.

    Most keys are far shorter than a sentence, and a small judge does not generalise to them.
    """
    found = []
    for chain in negatives:
        draw = Random(stable_hash("scrap", seed, chain.id))
        words = re.findall(r"(?<!\S)[^\d\s]+(?!\S)", chain.response) or [""]
        start = draw.randrange(len(words))
        text = " ".join(words[start : start + draw.randint(1, 3)])
        wrong = not chain.reference or grade(text, chain.reference, chain.problem) is False
        if wrong and not is_test_key(text):
            found.append(replace(chain, id=f"{chain.id}/scrap", steps=(text,), response=""))
    return found


def is_test_key(text: str) -> bool:
    """Ignoring case, spacing and punctuation. So text with no letter or digit is one."""
    return _bare(text) in map(_bare, TEST_KEYS)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
