"""Amounts, whose totals matter, and ordered classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tutelage import MetaGPClassifier, MetaGPRegressor, evaluate
from tutelage.evaluation.baselines import SuppliedScore, TunedPeer, predict_split
from tutelage.evaluation.findings import Findings
from tutelage.evaluation.folds import Split
from tutelage.evaluation.methods import Method
from tutelage.evaluation.outcomes.base import Score
from tutelage.evaluation.outcomes.numbers import LEVELS, Amounts, Counts, Numbers
from tutelage.evaluation.peers import ProportionalOdds

OPTIONS = {"task": "site", "n_basis": 12, "context": False, "random_state": 0}


def claims(rng, means):
    """Compound Poisson and gamma, which is Tweedie's of power 1.5."""
    return rng.gamma(rng.poisson(np.sqrt(means) / 10), 10 * np.sqrt(means))


def as_distribution(means):
    return np.tile(means[:, None], 1 + len(LEVELS))


@pytest.mark.parametrize("outcome", [Amounts(), Counts(), Numbers()])
@pytest.mark.parametrize(("wild", "way"), [(3e7, "high"), (None, "low")])
def test_a_total_that_is_far_off_opens_the_findings_and_wins_nothing(study_of, outcome, wild, way):
    rng, tasks = np.random.default_rng(0), np.arange(12).repeat(200)
    y = rng.poisson(12, 2400) * 1.0
    means = np.append(wild, np.full(2399, 12.0)) if wild else np.full(2400, 6.0)
    study = study_of(outcome, as_distribution(means), y, tasks)
    worse = {"difference": np.full(12, 1.0), "difference_variance": np.full(12, 0.1)}
    tallies = {**study.tallies, "gp": study.tallies["own"] | worse}
    methods = (*study.methods, Method("gp", "pooled", ""))
    findings = Findings(replace(study, tallies=tallies, methods=methods))
    winner, verdict = findings.verdict()
    assert winner is None
    for sentence in (verdict, findings.on_average()):
        assert sentence.startswith(f"The model's predictions are far too {way} on average")


def test_right_means_of_rare_claims_are_seldom_called_wrong(study_of):
    rng, tasks, covered, alarms = np.random.default_rng(0), np.arange(10).repeat(150), [], []
    for _ in range(150):
        means = rng.lognormal(0, 0.5, 1500)
        study = study_of(Amounts(), as_distribution(means), claims(rng, means), tasks)
        tallies = study.tallies_of("own")
        pools = [(each.ideal, each.pool(tallies)[0]) for each in Amounts.statistics[:2]]
        covered.append([pooled.low < ideal < pooled.high for ideal, pooled in pools])
        alarms.append(Amounts().is_far_off(tallies))
    assert np.mean(covered, axis=0).min() > 0.93
    assert np.mean(alarms) < 0.02


@pytest.mark.parametrize("peer", Amounts().peers([]), ids=lambda peer: peer.name)
def test_a_peer_gets_an_amounts_total_right_in_any_units(peer, rows_of):
    rng = np.random.default_rng(0)
    x, tasks = rng.uniform(-1, 1, 1500), np.arange(1500) % 5
    y, found = claims(rng, 50 * np.exp(x)), []
    for unit in (1, 2.0**-20):
        rows = rows_of(x, unit * y, tasks)
        fitted = TunedPeer(peer, lambda rows: rows.frame.to_numpy()).fit(rows, Amounts())
        found.append(fitted.predict(rows) / unit)
    assert found[0].sum() == pytest.approx(y.sum(), rel=0.05)
    assert stats.pearsonr(found[0], np.exp(x)).statistic > 0.85
    np.testing.assert_allclose(*found, rtol=1e-6)


@pytest.mark.parametrize("labels", [0, 60])
def test_a_baselines_distribution_of_an_amount_keeps_its_zeros_and_learns_a_task(rows_of, labels):
    rng, tasks = np.random.default_rng(0), np.arange(100).repeat(200)
    means, factors = rng.lognormal(4, 0.7, 20_000), rng.gamma(4, 1 / 4, 100)[tasks]
    rows = rows_of(means, claims(rng, means * factors), tasks)
    place = np.where(tasks < 30, np.arange(20_000) % 200, -1)
    parts = place < 0, (place >= 0) & (place < labels), place >= labels
    split = Split(*(rows.take(np.flatnonzero(part)) for part in parts))
    found, y = predict_split(SuppliedScore(Score(means)), split, Amounts()), split.test.targets
    assert (found[:, -2] == 0).all()
    assert np.mean(y <= found[:, -1]) == pytest.approx(0.95, abs=0.015)
    errors = np.log(found[:, 0] / (means * factors)[parts[2]])
    assert (errors.std() < 0.3) == bool(labels)


def test_evaluate_gives_amounts_a_tweedie_peer_and_their_totals():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": np.arange(400) % 4, "x": rng.uniform(-1, 1, 400)})
    y, test = claims(rng, 50 * np.exp(X["x"])), X["site"] == 0
    result = evaluate(MetaGPRegressor(**OPTIONS), X, y, cv=[(~test, test)])
    own = result.by_task.loc["0"].loc["pooled Tweedie regression"]
    total = result.predictions["pooled Tweedie regression"]["prediction"].sum()
    assert own["observed_expected"] == pytest.approx(y[test].sum() / total)


def test_proportional_odds_is_that_of_statsmodels():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(300, 2)), rng.integers(1, 3, 300)
    y = np.digitize(x @ [1, -0.5] + rng.logistic(size=300), [-1, 0, 2])
    exact = OrderedModel(y.repeat(weights), x.repeat(weights, axis=0), distr="logit")
    found = ProportionalOdds().fit(x, y, 1e6 * weights).predict_proba(x)
    np.testing.assert_allclose(found, exact.fit(method="bfgs", disp=0).predict(x), atol=1e-3)


def test_ordered_classes_keep_their_order_and_gain_the_ranked_probability_score():
    rng, order = np.random.default_rng(0), ["low", "mid", "high"]
    X = pd.DataFrame({"site": np.arange(300) % 4, "x": rng.normal(size=300)})
    y = pd.cut(2 * X["x"] + rng.logistic(size=300), [-99, -1, 1, 99], labels=order)
    y, test = y.cat.add_categories("unused"), X["site"] == 0
    sorted_columns = LogisticRegression().fit(X[["x"]], y).predict_proba(X[["x"]])
    baselines = {"array": sorted_columns, "estimator": LogisticRegression()}
    result = evaluate(MetaGPClassifier(**OPTIONS), X, y, cv=[(~test, test)], baselines=baselines)
    assert "pooled proportional odds" in result.baselines
    for method, p in result.probabilities.items():
        assert list(p) == order
        errors = [p["low"] - (result.labels == "low"), p["high"] - (result.labels == "high")]
        assert result.summary.loc[method, "rps"] == pytest.approx(np.mean(np.square(errors)))
        assert result.summary.loc[method, "rps"] < 0.17, method
