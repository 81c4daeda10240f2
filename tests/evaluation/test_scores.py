import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from tutelage.evaluation.baselines import BASELINES
from tutelage.evaluation.scores import SCORES, summarise, task_scores
from tutelage.evaluation.verdict import better_rule, judge


def scikit_learn_scores(p, y, ranked):
    classes = range(p.shape[1])
    ranked = [k for k in ranked if 0 < np.mean(y == k) < 1]

    def macro(metric, over):
        return np.mean([metric(y == k, p[:, k]) for k in over]) if over else np.nan

    return [
        len(y),
        metrics.log_loss(y, p, labels=classes),
        macro(metrics.mean_squared_error, classes),
        metrics.accuracy_score(y, p.argmax(axis=1)),
        macro(metrics.roc_auc_score, ranked),
        macro(metrics.average_precision_score, ranked),
    ]


@settings(max_examples=12)
@given(seed=st.integers(0, 999), classes=st.integers(2, 4), positive=st.sampled_from([None, 0, 1]))
def test_scores_are_scikit_learns_with_ties_and_absent_classes(seed, classes, positive):
    rng = np.random.default_rng(seed)
    tasks = rng.permutation(np.repeat([0, 1, 2, 3], [1, 2, 4, 30]))
    y = rng.integers(classes, size=len(tasks))
    votes = rng.integers(1, 4, (len(tasks), classes))
    p = votes / votes.sum(axis=1, keepdims=True)
    ranked = range(classes) if positive is None else [positive]
    expected = [scikit_learn_scores(p[tasks == t], y[tasks == t], ranked) for t in range(4)]
    np.testing.assert_allclose(task_scores(p, y, tasks, positive), expected)


def test_a_probability_of_zero_is_floored():
    scores = task_scores(np.array([[1.0, 0.0]]), np.array([1]), np.array([0]), 1)
    assert scores["log_loss"].item() == pytest.approx(np.log(10_000))


def summary_of(**losses):
    names = dict(zip(("gp", "logistic", "boosting"), BASELINES, strict=True))
    stacked = pd.DataFrame(losses).rename(columns=names).stack().rename_axis(["task", "method"])
    return summarise(pd.DataFrame(dict.fromkeys(SCORES, stacked)), "mixture")


OWN = np.array([0.2, 0.9, 0.4, 0.7, 0.3, 0.5])
WOBBLE = np.array([0.01, -0.01, 0.02, -0.02, 0.0, 0.0])
WORSE, LEVEL, BETTER = OWN + 0.1 + WOBBLE, OWN + WOBBLE, OWN - 0.1 + WOBBLE


def test_the_interval_is_that_of_a_paired_t_test():
    row = summary_of(mixture=OWN, gp=WORSE).loc["pooled GP"]
    expected = stats.ttest_rel(WORSE, OWN).confidence_interval()
    assert row["difference"] == pytest.approx(0.1)
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("boosting", "winner", "words"),
    [
        (WORSE - 0.05, "mixture", "The model beats every pooled baseline"),
        (BETTER, "pooled boosting", "pooled boosting beats the model"),
        (LEVEL, None, "no clear winner"),
        (OWN, None, "no clear winner"),
        (WORSE + 0.1 + 30 * WOBBLE, None, "no clear winner"),  # the worst, but not surely so
    ],
)
def test_the_verdict_follows_the_intervals(boosting, winner, words):
    summary = summary_of(mixture=OWN, gp=WORSE, logistic=WORSE, boosting=boosting)
    named, verdict = judge(summary, "mixture", 6)
    assert named == winner
    assert words in verdict
    assert f"0.500, against {boosting.mean():.3f} for pooled boosting" in verdict


@pytest.mark.parametrize("rival", [WORSE, BETTER])
def test_four_tasks_name_no_winner_however_clear(rival):
    others = dict.fromkeys(("batch", "gp", "logistic", "boosting"), rival[:4])
    summary = summary_of(mixture=OWN[:4], **others)
    winner, verdict = judge(summary, "mixture", 4)
    assert winner is None
    assert "too few" in verdict
    assert better_rule(summary, "mixture", 4) == []


def test_only_a_clearly_better_gating_rule_is_noted():
    others = {"mixture": OWN, "gp": BETTER, "logistic": WORSE, "boosting": WORSE}
    (note,) = better_rule(summary_of(**others, batch=BETTER, map=WORSE), "mixture", 6)
    assert "'batch' beats" in note
    assert better_rule(summary_of(**others, batch=LEVEL - 0.001), "mixture", 6) == []
