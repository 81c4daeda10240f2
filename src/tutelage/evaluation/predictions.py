"""Every method's predictions for the held-out rows of every fold."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from tutelage._progress import track
from tutelage._words import UnfamiliarValueWarning
from tutelage.evaluation import forecasts
from tutelage.evaluation.baselines.base import (
    Baseline,
    Fitted,
    Predictor,
    class_probabilities,
    cross_fitted,
    predict_split,
)
from tutelage.evaluation.baselines.peers import POOLED_GP, TunedPeer, pooled_peers
from tutelage.evaluation.folds import Fold
from tutelage.evaluation.forecasts import Forecast
from tutelage.evaluation.rows import Outcome, Rows, Split
from tutelage.gp.arrays import Array
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import NO_ID

# This rule draws from the gate's joint posterior over a batch, at a cost cubic in its rows.
COSTLY_RULE = "joint"

ByMethod = dict[str, Array | Forecast]


@dataclass(frozen=True)
class Plan:
    """What to fit in each fold. The model's `task` is the name of a column."""

    model: Any
    outcome: Outcome
    reading: str
    supplied: Mapping[str, Baseline]

    @property
    def rules(self) -> list[str]:
        own = self.model.gating
        return [own, *(rule for rule in self.model.gating_rules if rule not in (own, COSTLY_RULE))]

    @property
    def pooled(self) -> list[str]:
        return [POOLED_GP, *pooled_peers(self.outcome)]


def predict_folds(
    plan: Plan, rows: Rows, folds: Sequence[Fold], n_jobs: int | None
) -> dict[str, pd.DataFrame]:
    """For each method, the test rows of one fold after another.

    The columns are each class's probability, or `prediction`, `lower`, `upper` and `crps`.
    """
    # The user's baselines come first, so that a fault in one shows at once.
    fits: list[Callable[[Plan, Split], ByMethod]] = [
        *(partial(_by_supplied, name) for name in plan.supplied),
        *(_by_gating_rule, _by_pooled_gp, _by_peers),
    ]
    splits = (_take(rows, fold) for fold in folds)
    jobs = (delayed(_run)(fit, plan, split) for split in splits for fit in fits)
    results = _as_they_come(jobs, n_jobs)
    pieces = defaultdict(list)
    for number, fold in enumerate(track(folds, "Holding out tasks"), start=1):
        for _ in track(fits, f"Fold {number} of {len(folds)}"):
            for method, predicted in next(results).items():
                pieces[method].append(_tabulate(predicted, rows.targets[fold.test]))
    next(results, None)  # lets joblib finish
    methods = [*plan.rules, *plan.pooled, *plan.supplied]
    return {method: pd.concat(pieces[method], ignore_index=True) for method in methods}


def _run(fit: Callable[[Plan, Split], ByMethod], plan: Plan, split: Split) -> ByMethod:
    """That a rare category is missing from one fold's training rows is no fault of the table."""
    with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
        return fit(plan, split)


def _as_they_come(jobs: Iterable[Any], n_jobs: int | None) -> Iterator[ByMethod]:
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # the multiprocessing back end returns only a finished list
        parallel = Parallel(n_jobs)
    results: Iterable[ByMethod] = parallel(jobs)
    return iter(results)


def _take(rows: Rows, fold: Fold) -> Split:
    labelled = rows.take(fold.labelled)
    labelled = replace(labelled, weights=np.ones(len(labelled)))
    return Split(rows.take(fold.train), labelled, rows.take(fold.test).unlabelled())


def _tabulate(predicted: Array | Forecast, targets: Array) -> pd.DataFrame:
    if not isinstance(predicted, Forecast):
        return pd.DataFrame(predicted)
    (mean, quantiles), (lower, upper) = predicted, predicted.interval
    crps = forecasts.crps(quantiles, targets)
    return pd.DataFrame({"prediction": mean, "lower": lower, "upper": upper, "crps": crps})


def _by_gating_rule(plan: Plan, split: Split) -> ByMethod:
    columns = _filled_columns(split.train)
    train, labelled, test = (replace(rows, frame=rows.frame[columns]) for rows in split)
    fitted = clone(plan.model).fit(train.frame, train.targets, **train.weighting)
    # A class that the training rows lack is one that `adapt` cannot take in.
    if plan.outcome.kind == "classes":
        labelled = labelled.take(np.flatnonzero(np.isin(labelled.targets, train.targets)))
    if len(labelled):
        fitted = fitted.adapt(labelled.frame, labelled.targets, ids=labelled.positions)
    models = ((rule, fitted.set_params(gating=rule)) for rule in plan.rules)
    if plan.reading == "batch":
        return {rule: _predict(model, test.frame, plan.outcome) for rule, model in models}
    return {rule: _predict_singly(model, labelled, test, plan.outcome) for rule, model in models}


def _predict(fitted: Any, X: pd.DataFrame, outcome: Outcome) -> Array | Forecast:
    if outcome.kind == "classes":
        return class_probabilities(fitted, X, len(outcome.classes))
    return forecasts.forecast(fitted, X)


def _predict_singly(fitted: Any, labelled: Rows, test: Rows, outcome: Outcome) -> Array | Forecast:
    """No test row is read with another. A task with labels is read once, from those rows."""
    groups = np.where(np.isin(test.tasks, labelled.tasks), test.tasks, NO_ID)
    parts = []
    for task in np.unique(groups):
        X = test.frame[groups == task]
        if task == NO_ID:  # a row with no task id is read alone
            parts.append(_predict(fitted, X.assign(**{fitted.task: None}), outcome))
        else:
            site = fitted.for_task(labelled.frame[labelled.tasks == task])
            parts.append(_predict(site, X, outcome))
    order = np.argsort(np.argsort(groups, kind="stable"))
    if outcome.kind == "classes":
        return np.asarray(np.concatenate(parts)[order])
    return Forecast(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))


@dataclass(frozen=True)
class _PooledModel:
    """The model with no task column, as a baseline that predicts a mean."""

    model: Any

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return cross_fitted(partial(self._predictor, outcome=outcome), train, outcome)

    def fit_estimator(self, train: Rows) -> tuple[Any, pd.Index]:
        """The fitted estimator, and the columns that it reads."""
        columns = _filled_columns(train).drop(self.model.task)
        pooled = clone(self.model).set_params(task=None)
        return pooled.fit(train.frame[columns], train.targets, **train.weighting), columns

    def _predictor(self, train: Rows, outcome: Outcome) -> Predictor:
        fitted, columns = self.fit_estimator(train)
        if outcome.kind == "classes":
            n_classes = len(outcome.classes)
            return lambda rows: class_probabilities(fitted, rows.frame[columns], n_classes)
        return lambda rows: fitted.predict(rows.frame[columns])


def _by_pooled_gp(plan: Plan, split: Split) -> ByMethod:
    pooled = _PooledModel(plan.model)
    if len(split.labelled):
        return {POOLED_GP: predict_split(pooled, split, plan.outcome)}
    fitted, columns = pooled.fit_estimator(split.train)
    return {POOLED_GP: _predict(fitted, split.test.frame[columns], plan.outcome)}


def _by_peers(plan: Plan, split: Split) -> ByMethod:
    """The peers' inputs are encoded as the model's are, from the training rows alone."""
    exposure = getattr(plan.model, "exposure", None)
    columns = _filled_columns(split.train).drop([plan.model.task, exposure], errors="ignore")
    schema = Schema.learn(split.train.frame[columns], split.train.weights, True, None, None)
    encoder = Encoder.learn(schema, schema.read(split.train.frame[columns]), split.train.weights)

    def encode(rows: Rows) -> Array:
        return encoder(schema.read(rows.frame[columns]))

    # The number of classes chooses the booster, so one that is only held out must not count.
    trained = np.isin(range(len(plan.outcome.classes)), split.train.targets)
    seen = replace(plan.outcome, classes=tuple(compress(plan.outcome.classes, trained)))
    return {
        name: predict_split(TunedPeer(peer, encode), split, plan.outcome)
        for name, peer in pooled_peers(seen).items()
    }


def _by_supplied(name: str, plan: Plan, split: Split) -> ByMethod:
    return {name: predict_split(plan.supplied[name], split, plan.outcome)}


def _filled_columns(train: Rows) -> pd.Index:
    """A column that only held-out tasks fill teaches nothing, and `fit` could not tell its type."""
    return train.frame.columns[train.frame.notna().any()]
