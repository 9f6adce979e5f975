import random

from pytest import approx
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from tests.benchmarking.cases import Planted, bench, sample, stepped, value

JUDGE = Planted(aggregate=None, threshold=0.5)


def test_agreement_matches_scikit_learn():
    rng = random.Random(0)
    labels = [rng.random() < 0.6 for _ in range(90)]
    scores = [0.3 * label + 0.7 * rng.random() for label in labels]
    chains = [sample(n, n // 3, labels[n], scores[n]) for n in range(90)]
    accepted = [score > 0.5 for score in scores]
    (tn, fp), (fn, tp) = confusion_matrix(labels, accepted)
    section = bench(chains, JUDGE)["judge"]
    assert value(section, "accuracy") == approx((tp + tn) / 90)
    assert value(section, "kappa") == approx(cohen_kappa_score(labels, accepted))
    assert value(section, "false_accept_rate") == approx(fp / (fp + tn))
    assert value(section, "false_reject_rate") == approx(fn / (fn + tp))


def test_nine_failures_and_one_acceptance_are_not_full_marks():
    result = bench([sample(n, n, True, None if n else 1.0) for n in range(10)], JUDGE)
    assert value(result, "judge.accuracy") == value(result, "judge.parse_rate") == approx(0.1)
    assert value(result, "judge.accuracy_when_scored") == 1
    assert value(result, "judge.false_reject_rate") == 0
    assert "Unscored: 9 of 10 (cut short: 9)" in result.to_markdown()


def test_a_whole_response_model_is_judged_on_step_labels_with_a_fitted_threshold():
    chains = [stepped(n, [1, n % 2], 10.0 + 5 * (n % 2)) for n in range(20)]
    result = bench(chains, Planted(aggregate=None))
    assert result["skipped"]["prmbench"] == "the model gives no step scores"
    assert result["judge"]["labels"] == "no_wrong_step"
    assert result["judge"]["threshold"]["value"] == 12.5
    assert value(result, "judge.accuracy") == 1
