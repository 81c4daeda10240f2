import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tutelage.evaluation.baselines import TunedPeer, tune
from tutelage.evaluation.folds import inner_folds
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.numbers import Counts, Numbers
from tutelage.evaluation.peers import BOOSTED_CLASSES, BOOSTING, LOGISTIC, Sample

TWO, EIGHT, COUNT = Classes(np.arange(2)), Classes(np.arange(8)), Counts()
EVERY = [
    pytest.param(outcome, peer, id=f"{peer.name}, {outcome.name} {values}")
    for outcome, values in [(TWO, 2), (Numbers(), 2), (COUNT, 2)]
    for peer in outcome.peers(np.arange(values))
]


def fit(peer, rows, outcome):
    return TunedPeer(peer, lambda rows: rows.frame.to_numpy()).fit(rows, outcome)


@pytest.mark.parametrize(("outcome", "peer"), EVERY)
def test_a_peer_is_tuned_for_unseen_tasks(outcome, peer, rows_of):
    x, tasks = np.random.default_rng(0).normal(size=(240, 1)), np.arange(240) % 2

    def chosen(y):
        folds = inner_folds(rows_of(x, y * 1, tasks))
        return tune(peer, Sample(x, y * 1, *np.ones((2, 240))), folds, outcome)[0]

    # Where the tasks disagree, whatever is learned from one misleads on the other.
    assert chosen((x[:, 0] > 0) == tasks) == peer.settings[0]
    assert chosen((x[:, 0] > 0) ^ (np.arange(240) < 6)) in peer.settings[2:]


@pytest.mark.parametrize("peer", TWO.peers([0, 1]))
@pytest.mark.parametrize("tasks", [np.zeros(80, dtype=int), np.repeat([0, 1], 40)])
def test_a_peer_learns_even_where_no_task_can_be_held_out(peer, tasks, rows_of):
    rows = rows_of(np.linspace(-2, 2, 80), np.repeat([0, 1], 40), tasks)
    assert np.mean(fit(peer, rows, TWO).predict(rows).argmax(axis=1) == rows.targets) > 0.9


def test_weighted_logistic_regression_is_scikit_learns_on_the_copies():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(60, 2)), rng.integers(2, size=60), rng.integers(1, 4, 60)
    peer = LOGISTIC
    fitted = peer.refit(peer.new(), 0.1, Sample(x, y, weights, weights))
    expected = LogisticRegression(C=0.1).fit(x.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-3)


def test_binning_once_costs_boosting_nothing(rows_of):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(3000, 2)) ** 3
    y = ((x[:, 0] < 0.01) | (x[:, 1] > 20)) ^ (rng.random(3000) < 0.1)
    rows = rows_of(x, y * 1, np.zeros(3000, dtype=int))
    fitted = fit(BOOSTED_CLASSES, rows.take(np.arange(1000)), TWO)
    own = HistGradientBoostingClassifier(**BOOSTING, max_iter=40).fit(x[:1000], y[:1000])
    found = log_loss(y[1000:], fitted.predict(rows)[1000:])
    assert found == pytest.approx(log_loss(y[1000:], own.predict_proba(x[1000:])), rel=0.02)


def test_boosting_learns_from_a_table_of_totals_as_from_its_rows(rows_of):
    """Sixteen rows are too few for two leaves, unless their weights count."""
    x, y, tasks = np.indices((4, 2, 2)).reshape(3, -1)
    rows = rows_of(x, y, tasks, np.where(y == 1, 20 * x + 20, 100 - 20 * x).astype(float))
    fitted = fit(BOOSTED_CLASSES, rows, TWO)
    np.testing.assert_allclose(fitted.predict(rows)[:, 1], (x + 1) / 6, atol=0.01)


@pytest.mark.parametrize("peer", COUNT.peers([0, 1]))
def test_a_count_follows_its_exposure_in_any_units(peer, rows_of):
    rng = np.random.default_rng(0)
    x, exposure = rng.uniform(-1, 1, 400), np.exp(rng.normal(size=400))
    truth = 5 * exposure * np.exp(x)
    y, tasks = rng.poisson(truth) * 1.0, np.arange(400) % 4
    rows, other = (rows_of(x, y, tasks, exposure=unit * exposure) for unit in (1, 2.0**20))
    fitted = fit(peer, rows, COUNT)
    for means in (fitted.predict(rows), fitted.held_out()):
        assert np.mean(np.abs(means / truth - 1)) < 0.12
    np.testing.assert_allclose(fit(peer, other, COUNT).predict(other), fitted.predict(rows))


def clouds(rng):
    y = rng.integers(8, size=1200)
    return 1.2 * rng.normal(size=(8, 5))[y] + rng.normal(size=(1200, 5)), y


def sharp_rules(rng):
    x = rng.normal(size=(1200, 5))
    y = 4 * (x[:, 0] > 0.3) + np.digitize(x[:, 1] * np.sign(x[:, 2]), [-0.7, 0, 0.7])
    return x, np.where(rng.random(1200) < 0.1, rng.integers(8, size=1200), y)


@pytest.mark.parametrize(("draw", "most"), [(clouds, 0.95), (sharp_rules, 1.05)])
def test_with_many_classes_a_forest_helps_boosting_or_costs_little(draw, most, rows_of):
    x, y = draw(np.random.default_rng(0))
    rows = rows_of(x, y, np.arange(1200) % 3)
    alone, joined = (
        log_loss(y[400:], fit(peer, rows.take(np.arange(400)), EIGHT).predict(rows)[400:])
        for peer in (BOOSTED_CLASSES, EIGHT.peers(y)[1])
    )
    assert joined < most * alone
