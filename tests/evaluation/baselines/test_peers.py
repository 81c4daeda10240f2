import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tutelage.evaluation.baselines.peers import BOOSTING, Sample, TunedPeer, pooled_peers, tune
from tutelage.evaluation.baselines.shared_trees import SharedTrees
from tutelage.evaluation.folds import inner_folds
from tutelage.evaluation.rows import Outcome

TWO, COUNT = Outcome("classes", (0, 1)), Outcome("count")
EVERY = [
    pytest.param(outcome, peer, id=f"{name}, {outcome.kind} {len(outcome.classes)}")
    for outcome in (TWO, Outcome("classes", tuple(range(8))), Outcome("number"), COUNT)
    for name, peer in pooled_peers(outcome).items()
]


def fit(peer, rows, outcome):
    return TunedPeer(peer, lambda rows: rows.frame.to_numpy()).fit(rows, outcome)


@pytest.mark.parametrize(("outcome", "peer"), EVERY)
def test_a_peer_is_tuned_for_unseen_tasks(outcome, peer, rows_of):
    x, tasks = np.random.default_rng(0).normal(size=(240, 1)), np.arange(240) % 2

    def chosen(y):
        folds = inner_folds(rows_of(x, y * 1, tasks), outcome)
        return tune(peer, Sample(x, y * 1, *np.ones((2, 240))), folds, outcome)[0]

    # Where the tasks disagree, whatever is learned from one misleads on the other.
    assert chosen((x[:, 0] > 0) == tasks) == peer.settings[0]
    assert chosen((x[:, 0] > 0) ^ (np.arange(240) < 6)) in peer.settings[2:]


@pytest.mark.parametrize("peer", pooled_peers(TWO).values())
@pytest.mark.parametrize("tasks", [np.zeros(80, dtype=int), np.repeat([0, 1], 40)])
def test_a_peer_learns_even_where_no_task_can_be_held_out(peer, tasks, rows_of):
    rows = rows_of(np.linspace(-2, 2, 80), np.repeat([0, 1], 40), tasks)
    assert np.mean(fit(peer, rows, TWO).predict(rows).argmax(axis=1) == rows.targets) > 0.9


def test_weighted_logistic_regression_is_scikit_learns_on_the_copies():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(60, 2)), rng.integers(2, size=60), rng.integers(1, 4, 60)
    peer = pooled_peers(TWO)["pooled logistic regression"]
    fitted = peer.refit(peer.new(), 0.1, Sample(x, y, weights, weights))
    expected = LogisticRegression(C=0.1).fit(x.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-3)


def test_binning_once_costs_boosting_nothing(rows_of):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(3000, 2)) ** 3
    y = ((x[:, 0] < 0.01) | (x[:, 1] > 20)) ^ (rng.random(3000) < 0.1)
    rows = rows_of(x, y * 1, np.zeros(3000, dtype=int))
    fitted = fit(pooled_peers(TWO)["pooled boosting"], rows.take(np.arange(1000)), TWO)
    own = HistGradientBoostingClassifier(**BOOSTING, max_iter=80).fit(x[:1000], y[:1000])
    found = log_loss(y[1000:], fitted.predict(rows)[1000:])
    assert found == pytest.approx(log_loss(y[1000:], own.predict_proba(x[1000:])), rel=0.02)


def test_boosting_learns_from_a_table_of_totals_as_from_its_rows(rows_of):
    """Sixteen rows are too few for two leaves, unless their weights count."""
    x, y, tasks = np.indices((4, 2, 2)).reshape(3, -1)
    rows = rows_of(x, y, tasks, np.where(y == 1, 20 * x + 20, 100 - 20 * x).astype(float))
    fitted = fit(pooled_peers(TWO)["pooled boosting"], rows, TWO)
    np.testing.assert_allclose(fitted.predict(rows)[:, 1], (x + 1) / 6, atol=0.01)


@pytest.mark.parametrize("peer", pooled_peers(COUNT).values())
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


@pytest.mark.parametrize("draw", [clouds, sharp_rules])
def test_shared_trees_are_no_weaker_than_a_tree_for_each_class(draw):
    x, y = draw(np.random.default_rng(0))
    own = HistGradientBoostingClassifier(**BOOSTING, max_iter=40).fit(x[:400], y[:400])
    best = min(log_loss(y[400:], p) for p in own.staged_predict_proba(x[400:]))
    shared, losses = SharedTrees(), []
    for shared.max_iter in (20, 40, 80, 160):  # the other has 320 trees
        shared.fit(x[:400], y[:400], np.ones(400))
        losses.append(log_loss(y[400:], shared.predict_proba(x[400:])))
    assert min(losses) < best
