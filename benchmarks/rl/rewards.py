"""The rewards under test. Each is a sum of terms."""

import first_round
import fourth_round
import second_round
import third_round

PILOTS = first_round.PILOTS
MODULES = {
    "First round": first_round,
    "Second round": second_round,
    "Third round": third_round,
    "Fourth round": fourth_round,
}
ROUNDS = {title: module.SOUND | module.FLAWED for title, module in MODULES.items()}
REWARDS = {name: terms for rewards in ROUNDS.values() for name, terms in rewards.items()}
HARDENED = ["nearest_number", "starts_with", "passes_on_error", "any_yes", "per_line"]


def model_of(name):
    """The reward as a MODEL for rewardvet."""
    module = next((MODULES[title] for title in ROUNDS if name in ROUNDS[title]), first_round)
    terms = (REWARDS | PILOTS)[name]
    return f"python:{module.__file__}:{','.join(term.__name__ for term in terms)}"
