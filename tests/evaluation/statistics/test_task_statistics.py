"""Each task's discrimination and calibration."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from tutelage.evaluation.folds import Rows
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.numbers import Counts, Numbers, dispersion, tally_dispersion
from tutelage.evaluation.statistics import Groups
from tutelage.evaluation.statistics.pooling import LOG, LOGIT, pool
from tutelage.evaluation.statistics.ranking import discrimination
from tutelage.evaluation.tables import tally

TASKS = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [25, 60, 200]))


def grouped(tasks, weights=None):
    return Groups(np.asarray(tasks), np.ones(len(tasks)) if weights is None else weights * 1.0)


def estimate(outcome, key, y, table, tasks, exposure=1.0):
    rows = Rows(table, tasks.codes, tasks.codes, y, tasks.weights, exposure * np.ones(len(y)))
    tallies = {**tally(outcome, {"own": table}, rows)["own"], "weight": tasks.size}
    return next(each for each in outcome.statistics if each.key == key).estimate(tallies)


def of_classes(key, events, risks, tasks):
    table = pd.DataFrame({0: 1 - risks, 1: risks})
    return estimate(Classes(np.arange(2), 1), key, events * 1, table, tasks)


def of_numbers(outcome, key, y, means, tasks, exposure=1.0):
    """A row's interval is all that lies above its mean."""
    table = pd.DataFrame({"prediction": means, "lower": means, "upper": 1e9, "crps": 0.0})
    return estimate(outcome, key, y * 1.0, table, tasks, exposure)


auc = partial(of_classes, "auc")
event_ratio = partial(of_classes, "observed_expected")
event_slope = partial(of_classes, "calibration_slope")
mean_error = partial(of_numbers, Numbers(), "mean_error")
linear_slope = partial(of_numbers, Numbers(), "calibration_slope")
coverage = partial(of_numbers, Numbers(), "coverage")
count_ratio = partial(of_numbers, Counts(), "observed_expected")
count_slope = partial(of_numbers, Counts(), "calibration_slope")


def draw(tasks, seed=0, slope=0.7):
    rng = np.random.default_rng(seed)
    x = rng.normal(-0.5, 1.2, len(tasks))
    return rng.random(len(x)) < expit(slope * x), expit(x)


def covered(estimates, truth):
    return np.mean((estimates.low < truth) & (truth < estimates.high))


def test_the_slope_and_its_interval_are_those_of_statsmodels():
    events, risks = draw(TASKS)
    found = event_slope(events, risks, grouped(TASKS))
    for task in range(3):
        rows = task == TASKS
        fit = sm.Logit(events[rows], sm.add_constant(logit(risks[rows]))).fit(disp=0)
        expected = [fit.params[1], *fit.conf_int()[1], fit.bse[1] ** 2]
        np.testing.assert_allclose(np.array(found)[:, task], expected, rtol=1e-6)


def test_the_slope_is_found_beside_risks_of_zero_and_one():
    events, risks = draw(TASKS)
    risks[:6] = [0, 0, 0, 1, 1, 1]
    x = sm.add_constant(logit(risks.clip(1e-12, 1 - 1e-12)))
    found = event_slope(events, risks, grouped(0 * TASKS))
    assert found.value == pytest.approx(sm.Logit(events, x).fit(disp=0).params[1])


def test_observed_over_expected_by_hand():
    found = event_ratio(np.arange(10) < 4, np.full(10, 0.25), grouped([0] * 10))
    margin = np.exp(1.959964 * np.sqrt(0.6 / 4))
    np.testing.assert_allclose(np.ravel(found), [1.6, 1.6 / margin, 1.6 * margin, 0.15], rtol=1e-6)


def test_a_task_with_no_event_has_poissons_upper_limit():
    found = event_ratio(np.zeros(50, dtype=int), np.full(50, 0.2), grouped([0] * 50))
    np.testing.assert_allclose(np.ravel(found[:3]), [0, 0, stats.gamma.ppf(0.975, 1) / 10])


def test_the_variance_of_auc_is_delongs_from_every_pair():
    events, risks = draw(TASKS)
    risks = risks.round(1)
    found = auc(events, risks, grouped(TASKS))
    for task in range(3):
        rows = task == TASKS
        wins = (np.sign(risks[rows & events][:, None] - risks[rows & ~events]) + 1) / 2
        variance = stats.sem(wins.mean(axis=0)) ** 2 + stats.sem(wins.mean(axis=1)) ** 2
        a = wins.mean()
        assert (found.value[task], found.variance[task]) == pytest.approx(
            (a, variance / (a * (1 - a)) ** 2)
        )


@pytest.mark.parametrize("ranked", [[1], [0, 1, 2]])
def test_the_variance_of_auc_is_near_a_bootstraps(ranked):
    rng, n, draws = np.random.default_rng(0), 150, 1500
    labels = np.arange(n) % 3
    scores = rng.normal(size=(n, 3)) + np.eye(3)[labels]
    _, variance, _ = discrimination(scores, labels, grouped([0] * n), ranked)
    rows = (3 * rng.integers(n // 3, size=(draws, n)) + labels).ravel()
    again = discrimination(scores[rows], labels[rows], grouped(np.arange(draws).repeat(n)), ranked)
    assert variance == pytest.approx(np.var(logit(again[0])), rel=0.15)


@pytest.mark.parametrize(
    ("events", "risks", "missing"),
    [
        ("0000", [0.1, 0.2, 0.3, 0.4], "auc slope"),
        ("1111", [0.1, 0.2, 0.3, 0.4], "auc slope"),
        ("1", [0.3], "auc slope"),
        ("0011", [0.1, 0.2, 0.3, 0.4], "auc slope"),
        ("1100", [0.1, 0.2, 0.3, 0.4], "auc slope"),
        ("0011", [0.1, 0.2, 0.2, 0.4], "slope"),
        ("0101", [0.3, 0.3, 0.3, 0.3], "auc slope"),
        ("0010", [0.1, 0.2, 0.3, 0.4], "auc"),
        ("0101", [0.0, 0.0, 0.0, 0.0], "auc ratio slope"),
    ],
)
@pytest.mark.parametrize("weight", [1, 0.7])
def test_what_a_task_cannot_give_is_missing(events, risks, missing, weight):
    others, their_risks = draw(TASKS)
    tasks = np.append(TASKS, [3] * len(risks))
    events, risks = np.append(others, [e == "1" for e in events]), np.append(their_risks, risks)
    statistics = {"auc": auc, "ratio": event_ratio, "slope": event_slope}
    for name, statistic in statistics.items():
        found = statistic(events, risks, grouped(tasks, np.full(len(tasks), weight)))
        assert not np.isinf(found).any()
        assert np.isnan(found.low[3]) == (name in missing), name
        assert name == "auc" or np.isnan(found.value[3]) == (name in missing)


def test_intervals_for_classes_cover_in_each_task_and_pooled():
    tasks = grouped(np.arange(1200).repeat(150))
    events, risks = draw(tasks.codes, slope=1)
    cases = [
        (auc, auc(events, risks, grouped(0 * tasks.codes)).value, LOGIT),
        (event_ratio, 1, LOG),
        (event_slope, 1, None),
    ]
    for statistic, truth, scale in cases:
        found = statistic(events, risks, tasks)
        assert 0.92 <= covered(found, truth) <= 0.98
        studies = zip(found.value.reshape(-1, 20), found.variance.reshape(-1, 20), strict=True)
        pooled = [pool(*study, *filter(None, [scale])) for study in studies]
        assert np.mean([p.low < truth < p.high for p in pooled]) >= 0.92


def test_numbers_have_the_intervals_of_least_squares_and_wilson():
    rng = np.random.default_rng(0)
    means = rng.normal(100, 3, len(TASKS))
    y, tasks = 0.8 * means + rng.normal(21, 2, len(TASKS)), grouped(TASKS)
    found = [
        mean_error(y, means, tasks),
        linear_slope(y, means, tasks),
        coverage(y, means, tasks),
    ]
    for task in range(3):
        rows = task == TASKS
        errors, fit = (y - means)[rows], sm.OLS(y[rows], sm.add_constant(means[rows])).fit()
        expected = [
            [errors.mean(), *stats.ttest_1samp(errors, 0).confidence_interval()],
            [fit.params[1], *fit.conf_int()[1]],
            [
                np.mean(errors > 0),
                *proportion_confint(sum(errors > 0), rows.sum(), method="wilson"),
            ],
        ]
        np.testing.assert_allclose(np.array(found)[:, :3, task], expected)


def test_the_pooled_coverage_of_tiny_tasks_is_not_biased():
    inside = np.random.default_rng(0).random(4000) < 0.9
    found = coverage(inside, np.full(4000, 0.5), grouped(np.arange(1000).repeat(4)))
    assert pool(found.value, found.variance).estimate == pytest.approx(inside.mean())


def test_the_slope_of_counts_is_that_of_poisson_regression_with_an_offset():
    rng = np.random.default_rng(0)
    rate, exposure = np.exp(rng.normal(size=(2, len(TASKS))))
    y = rng.poisson(2 * exposure * rate**0.7) * 1.0
    found = count_slope(y, rate * exposure, grouped(TASKS), exposure)
    for task in range(3):
        rows = task == TASKS
        x, family = sm.add_constant(np.log(rate[rows])), sm.families.Poisson()
        fit = sm.GLM(y[rows], x, family, exposure=exposure[rows]).fit()
        assert found.value[task] == pytest.approx(fit.params[1])


def test_counts_with_no_events_or_with_all_at_one_end_give_no_slope():
    y, means = np.array([0, 0, 0, 0, 0, 5, 0, 2, 0.0]), np.tile([1, 2, 3.0], 3)
    tasks = grouped(np.arange(3).repeat(3))
    assert list(np.isnan(count_slope(y, means, tasks).value)) == [1, 1, 0]


@pytest.mark.parametrize("alpha", [1e-6, 0.8])
def test_intervals_for_counts_cover_with_overdispersion(alpha):
    rng, tasks = np.random.default_rng(0), grouped(np.arange(1000).repeat(80))
    means = np.exp(rng.normal(1.5, 0.6, 80_000))
    y = rng.poisson(means * rng.gamma(1 / alpha, alpha, 80_000)) * 1.0
    found = dispersion(tally_dispersion(y, means, tasks))
    assert found == pytest.approx(alpha, abs=0.04)
    assert 0.92 <= covered(count_ratio(y, means, tasks), 1) <= 0.98
    assert 0.92 <= covered(count_slope(y, means, tasks), 1) <= 0.98


@pytest.mark.parametrize(
    "statistic",
    [
        auc,
        event_ratio,
        event_slope,
        mean_error,
        linear_slope,
        count_ratio,
        count_slope,
        coverage,
    ],
)
def test_a_weight_is_that_many_copies(statistic):
    events, risks = draw(TASKS)
    weights = np.random.default_rng(1).integers(1, 4, len(TASKS))
    copies = statistic(
        events.repeat(weights), risks.repeat(weights), grouped(TASKS.repeat(weights))
    )
    np.testing.assert_allclose(statistic(events, risks, grouped(TASKS, weights)), copies, rtol=1e-6)
