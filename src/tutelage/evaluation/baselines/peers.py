"""The pooled peers, each tuned on tasks held out from its own training rows."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from threadpoolctl import threadpool_limits

from tutelage.evaluation.baselines.base import Fitted, class_probabilities
from tutelage.evaluation.baselines.shared_trees import SharedTrees
from tutelage.evaluation.folds import Fold, inner_folds
from tutelage.evaluation.rows import Outcome, Rows
from tutelage.evaluation.scores import row_losses
from tutelage.evaluation.statistics.groups import quantiles
from tutelage.gp.arrays import Array, Indices

POOLED_GP, POOLED_BOOSTING = "pooled GP", "pooled boosting"
MOST_CLASSES_WITH_OWN_TREES = 5
INVERSE_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)
REGRESSION_PENALTIES = (0.001, 0.003, *INVERSE_PENALTIES)  # likewise inverse
BINS = 255
TREES = (10, 20, 40, 80, 160, 320, 640)
SHARED_TREES = (10, 15, 25, 40, 60, 90, 135, 200, 300, 450, 640)
LEAST_LEAF, MOST_COPIES = 20, 200_000  # rows
BOOSTING = {
    "learning_rate": 0.1,
    "max_leaf_nodes": 15,
    "min_samples_leaf": LEAST_LEAF,
    "l2_regularization": 1.0,
    "max_features": 0.5,
    "early_stopping": False,
    "warm_start": True,
    "random_state": 0,
}


class Sample(NamedTuple):
    """Rows as scikit-learn fits them. A count is a rate, weighted by its exposure."""

    X: Array
    y: Array
    sample_weight: Array
    copies: Array  # the user's own weights

    def take(self, rows: Indices) -> "Sample":
        return Sample(*(field[rows] for field in self))

    def repeated(self) -> "Sample":
        """With a heavy row as several lighter ones, since a leaf's least size counts rows."""
        most = np.clip(MOST_COPIES // len(self.y), 1, LEAST_LEAF)
        copies = np.clip(self.copies, 1, most).astype(np.intp)
        shared = self._replace(
            sample_weight=self.sample_weight / copies, copies=self.copies / copies
        )
        return shared.take(np.arange(len(copies)).repeat(copies))


@dataclass(frozen=True)
class Peer:
    """An estimator with one setting to tune, whose `settings` run from simple to flexible.

    `refit` fits an estimator at a setting, starting from its fit at the one before. Tuning
    ends at a setting that lowers the loss by less than the share `least_gain`.
    """

    new: Callable[[], Any]
    refit: Callable[[Any, Any, Sample], Any]
    settings: Sequence[Any]
    least_gain: float = 0.0
    binned: bool = False


@dataclass(frozen=True)
class TunedPeer:
    """A peer as a baseline. `encode` is the model's own encoding, learned on the training rows."""

    peer: Peer
    encode: Callable[[Rows], Array]

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        unit = np.average(train.exposure, weights=train.weights)
        exposure = train.exposure / unit  # which is one for all but counts
        y = train.targets / exposure if outcome.kind == "count" else train.targets
        encode = _binned(self.encode, train) if self.peer.binned else self.encode
        sample = Sample(encode(train), y, train.weights * exposure, train.weights)
        folds = inner_folds(train, outcome)
        # Threads slow down fits this small, and can hang a forked worker.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a rough fit loses in the tuning
            setting, by_fold = tune(self.peer, sample, folds, outcome)
            estimator = self.peer.refit(self.peer.new(), setting, sample)

        def predict(rows: Rows) -> Array:
            with threadpool_limits(1):
                rates = _predict(estimator, encode(rows), outcome)
            return np.asarray(rates.T * rows.exposure / unit).T

        def held_out() -> Array:
            means = predict(train)  # which stays where a task cannot be held out
            for fold, rates in zip(folds, by_fold, strict=True):
                means[fold.test] = (rates.T * exposure[fold.test]).T
            return means

        return Fitted(predict, held_out)


def tune(
    peer: Peer, sample: Sample, folds: Sequence[Fold], outcome: Outcome
) -> tuple[Any, list[Array]]:
    """The last setting at which the held-out loss still fell, and each fold's predictions at it."""
    if not folds:
        return peer.settings[len(peer.settings) // 2], []
    trials = [(peer.new(), sample.take(fold.train), sample.take(fold.test)) for fold in folds]
    best: tuple[Any, list[Array]] = (peer.settings[0], [])
    least = np.inf
    for setting in peer.settings:
        loss, by_fold = 0.0, []
        for estimator, train, test in trials:
            by_fold.append(_predict(peer.refit(estimator, setting, train), test.X, outcome))
            losses = _LOSSES[outcome.kind](by_fold[-1], test.y)
            loss += float(np.average(losses, weights=test.sample_weight))
        if loss < least or not best[1]:
            best = setting, by_fold
        if loss >= (1 - peer.least_gain) * least:
            break
        least = loss
    return best


def pooled_peers(outcome: Outcome) -> dict[str, Peer]:
    """A linear model and boosting, by name."""
    if outcome.kind == "classes":
        linear = {"pooled logistic regression": Peer(_logistic, _penalised, INVERSE_PENALTIES)}
        booster = partial(HistGradientBoostingClassifier, **BOOSTING)
    elif outcome.kind == "count":
        linear = {"pooled Poisson regression": Peer(_poisson, _rate, REGRESSION_PENALTIES)}
        booster = partial(HistGradientBoostingRegressor, loss="poisson", **BOOSTING)
    else:
        linear = {"pooled ridge regression": Peer(Ridge, _penalised, REGRESSION_PENALTIES)}
        booster = partial(HistGradientBoostingRegressor, **BOOSTING)
    if len(outcome.classes) > MOST_CLASSES_WITH_OWN_TREES:
        return linear | {POOLED_BOOSTING: Peer(SharedTrees, _grown, SHARED_TREES, least_gain=0.01)}
    return linear | {POOLED_BOOSTING: Peer(booster, _grown, TREES, binned=True)}


def _binned(encode: Callable[[Rows], Array], train: Rows) -> Callable[[Rows], Array]:
    """Cut the inputs at their quantiles once, since scikit-learn finds weighted ones slowly."""
    levels = np.arange(1, BINS) / BINS
    edges = {
        position: quantiles(column, train.weights, levels)
        for position, column in enumerate(encode(train).T)
        if len(np.unique(column)) > BINS
    }

    def bins(rows: Rows) -> Array:
        inputs = np.array(encode(rows))
        for position, cuts in edges.items():
            inputs[:, position] = np.searchsorted(cuts, inputs[:, position])
        return inputs

    return bins


def _logistic() -> Any:
    return LogisticRegression(max_iter=1000, warm_start=True)


def _poisson() -> Any:
    return PoissonRegressor(max_iter=1000, warm_start=True)


def _penalised(estimator: Any, C: float, sample: Sample) -> Any:
    """Weighing the rows by C is dividing the penalty by C."""
    return estimator.fit(sample.X, sample.y, C * sample.sample_weight)


def _rate(estimator: Any, C: float, sample: Sample) -> Any:
    """Poisson regression penalises a mean deviance, which grows with the mean rate."""
    alpha = np.average(sample.y, weights=sample.sample_weight) / (C * sample.sample_weight.sum())
    return estimator.set_params(alpha=alpha).fit(sample.X, sample.y, sample.sample_weight)


def _grown(estimator: Any, trees: int, sample: Sample) -> Any:
    estimator.max_iter = trees
    X, y, weights, _ = sample.repeated()
    return estimator.fit(X, y, weights)


def _predict(estimator: Any, X: Array, outcome: Outcome) -> Array:
    if outcome.kind == "classes":
        return class_probabilities(estimator, X, len(outcome.classes))
    return np.asarray(estimator.predict(X))


_LOSSES: dict[str, Callable[[Array, Any], Array]] = {
    "classes": row_losses,
    "number": lambda means, y: (y - means) ** 2,
    "count": lambda means, y: kl_div(y, means),  # half the Poisson deviance
}
BASELINES = (POOLED_GP, *pooled_peers(Outcome("classes")))
