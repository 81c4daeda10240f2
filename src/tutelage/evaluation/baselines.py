"""What the model is compared with: tuned peers, and the user's own estimators and scores."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from tutelage._words import counted, listed, quoted, require
from tutelage.evaluation.folds import Fold, Rows, Split, inner_folds
from tutelage.evaluation.outcomes.base import Means, Outcome, Score
from tutelage.evaluation.peers import Peer, Sample
from tutelage.evaluation.statistics import quantiles
from tutelage.gp.arrays import Array, Mask

BINS = 255

Predictor = Callable[[Rows], Array]


class Fitted(NamedTuple):
    predict: Predictor  # of the rows' means
    # The training rows' means when they are held out. It may cost further fits.
    held_out: Callable[[], Array]


class Baseline(Protocol):
    def fit(self, train: Rows, outcome: Outcome) -> Fitted: ...


def predict_split(baseline: Baseline, split: Split, outcome: Outcome) -> Array:
    """Fit to the training rows, take in the held-out tasks' labels if any, and predict."""
    predict, held_out = baseline.fit(split.train, outcome)
    test = predict(split.test)
    if len(split.labelled):
        return outcome.update(split, Means(held_out(), predict(split.labelled), test))
    tests = [fold.test for fold in tuning_folds(split.train, outcome)]
    erring = np.sort(np.concatenate(tests or [np.arange(len(split.train))]))
    return outcome.spread(test, split.train.take(erring), lambda: held_out()[erring])


def tuning_folds(train: Rows, outcome: Outcome) -> list[Fold]:
    return [fold for fold in inner_folds(train) if outcome.can_learn(train.targets[fold.train])]


def cross_fitted(fit: Callable[[Rows], Predictor], train: Rows, outcome: Outcome) -> Fitted:
    """A fit to all the rows, whose held-out predictions come from refits to inner folds."""
    predict = fit(train)

    def held_out() -> Array:
        means = predict(train)  # which stays where a row cannot be held out
        for fold in tuning_folds(train, outcome):
            means[fold.test] = fit(train.take(fold.train))(train.take(fold.test))
        return means

    return Fitted(predict, held_out)


@dataclass(frozen=True)
class TunedPeer:
    """A peer, tuned on folds of its training rows. `encode` gives its inputs."""

    peer: Peer
    encode: Predictor

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        unit, outcome = np.average(train.exposure, weights=train.weights), outcome.coded()
        exposure, size = train.exposure / unit, outcome.unit(train)
        encode = _binned(self.encode, train) if self.peer.binned else self.encode
        rates = (train.targets.T / exposure).T / size
        sample = Sample(encode(train), rates, train.weights * exposure, train.weights)
        folds = tuning_folds(train, outcome)
        # Threads slow down fits this small, and can hang a forked worker.
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # a rough fit loses in the tuning
            setting, by_fold = tune(self.peer, sample, folds, outcome)
            estimator = self.peer.refit(self.peer.new(), setting, sample)

        def predict(rows: Rows) -> Array:
            with threadpool_limits(1):
                rates = outcome.means(estimator, encode(rows))
            return np.asarray(rates.T * rows.exposure / unit).T * size

        def held_out() -> Array:
            means = predict(train)  # which stays where a row cannot be held out
            for fold, rates in zip(folds, by_fold, strict=True):
                means[fold.test] = (rates.T * exposure[fold.test]).T * size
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
            by_fold.append(outcome.means(peer.refit(estimator, setting, train), test.X))
            losses = outcome.peer_losses(by_fold[-1], test.y)
            loss += float(np.average(losses, weights=test.sample_weight))
        if best[1] and loss >= least:
            break
        best, least = (setting, by_fold), loss
    return best


def _binned(encode: Predictor, train: Rows) -> Predictor:
    """Cut the inputs at their quantiles once, since scikit-learn finds weighted ones slowly."""
    edges = {
        position: quantiles(column, train.weights, np.arange(1, BINS) / BINS)
        for position, column in enumerate(encode(train).T)
        if len(np.unique(column)) > BINS
    }

    def bins(rows: Rows) -> Array:
        inputs = np.array(encode(rows))
        for position, cuts in edges.items():
            inputs[:, position] = np.searchsorted(cuts, inputs[:, position])
        return inputs

    return bins


@dataclass(frozen=True)
class SuppliedEstimator:
    """It gets X without the task's columns, as a frame if X was one, and y as the user wrote it."""

    name: str
    estimator: Any
    as_array: bool

    description = "An estimator that you supplied, which is not told the task."

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return cross_fitted(lambda rows: self._fit(rows, outcome), train, outcome)

    def _fit(self, train: Rows, outcome: Outcome) -> Predictor:
        y = outcome.for_supplied(train.targets)
        weights = {_weight_argument(self.estimator) or "": w for w in train.weighting.values()}
        require(
            "" not in weights,
            f"The baseline {quoted(self.name)} takes no sample_weight, so it cannot be fitted to "
            "weighted rows as the other methods are.",
        )
        try:
            fitted = clone(self.estimator).fit(self._features(train), y, **weights)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The baseline {quoted(self.name)} could not be fitted to X without its task "
                f"column: {error}"
            ) from error
        return lambda rows: outcome.means(fitted, self._features(rows))

    def as_it_stands(self, rows: Rows, outcome: Outcome) -> Array:
        return outcome.means(self.estimator, self._features(rows))

    def _features(self, rows: Rows) -> Any:
        features = rows.frame.drop(columns=list(rows.design.levels), errors="ignore")
        return features.to_numpy() if self.as_array else features


@dataclass(frozen=True)
class SuppliedScore:
    """Predictions for every row of X, which no fold changes."""

    score: Score

    @property
    def description(self) -> str:
        return f"A score that you supplied, read as {self.score.read_as}."

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        means = self.score.means
        return Fitted(lambda rows: means[rows.positions], lambda: means[train.positions])

    def as_it_stands(self, rows: Rows, outcome: Outcome) -> Array:
        return self.score.means[rows.positions]


Supplied = SuppliedEstimator | SuppliedScore


def read_baselines(
    given: Any, rows: Rows, outcome: Outcome, *, as_array: bool
) -> dict[str, Supplied]:
    """Check what was passed as `baselines`."""
    given = {} if given is None else given
    require(
        isinstance(given, Mapping) and all(isinstance(name, str) and name for name in given),
        "baselines must be a dict from names to estimators or to predictions, such as "
        "{'in use': LogisticRegression()}.",
    )
    baselines: dict[str, Supplied] = {}
    for name, baseline in given.items():
        if not hasattr(type(baseline), "fit"):
            baselines[name] = SuppliedScore(_read_score(name, baseline, rows, outcome))
            continue
        outcome.check_estimator(baseline, f"The baseline {quoted(name)}")
        baselines[name] = SuppliedEstimator(name, baseline, as_array)
    return baselines


def _weight_argument(estimator: Any) -> str | None:
    """What `fit` calls the weights, if it takes any.

    Without metadata routing, a pipeline wants its step's name first, and a wrapper such as a
    search hands its keywords to the estimator inside it.
    """
    arguments = inspect.signature(estimator.fit).parameters
    if "sample_weight" in arguments or isinstance(estimator, FrozenEstimator):
        return "sample_weight"
    if all(argument.kind is not argument.VAR_KEYWORD for argument in arguments.values()):
        return None
    if get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return (name := _weight_argument(last)) and f"{step}__{name}"
    inside = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    return "sample_weight" if inside is None else _weight_argument(inside)


def _read_score(name: str, given: Any, rows: Rows, outcome: Outcome) -> Score:
    subject = f"The baseline {quoted(name)}"
    try:
        values = pd.DataFrame(np.asarray(given)).astype("Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{subject} must be an estimator, or its predictions as numbers, one for each row."
        ) from error
    require(
        len(values) == len(rows),
        f"X has {counted(len(rows), 'row')}, but {quoted(name)} has {len(values):,}.",
    )

    def refuse(faulty: Mask, problem: str) -> None:
        where = rows.frame.index[faulty & (rows.weights > 0)].tolist()
        require(not where, f"{subject} {problem} in {counted(len(where), 'row')}: {listed(where)}.")

    refuse(~np.isfinite(values).all(axis=1), "has no prediction")
    table = pd.DataFrame(values, columns=getattr(given, "columns", [None] * values.shape[1]))
    return outcome.read_score(table, rows, name, refuse)
