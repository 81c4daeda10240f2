"""The methods of an evaluation: the plan that its arguments make, and each fold's fits."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import UnfamiliarValueWarning, quoted, require
from tutelage.evaluation.baselines import (
    Fitted,
    Predictor,
    Supplied,
    SuppliedScore,
    TunedPeer,
    cross_fitted,
    predict_split,
    read_baselines,
)
from tutelage.evaluation.folds import Fold
from tutelage.evaluation.outcomes import Outcome, read_outcome
from tutelage.evaluation.rows import Rows, Split
from tutelage.gp.arrays import Array
from tutelage.preprocessing.encoding import Encoder
from tutelage.preprocessing.frames import as_frame, is_frame, require_aligned
from tutelage.preprocessing.schema import Schema, find_exposure_column, find_task_columns
from tutelage.preprocessing.table_encoder import read_log_exposures
from tutelage.preprocessing.tasks import NO_ID, read_task_ids
from tutelage.preprocessing.weights import read_weights

POOLED_GP = "pooled GP"
# This rule draws from the gate's joint posterior over a batch, at a cost cubic in its rows.
COSTLY_RULE = "joint"
RULES = {
    "mixture": "takes a new task to be a blend of the source tasks, judged from all its rows",
    "batch": "takes a new task to be one of the source tasks, judged from all its rows",
    "pointwise": "weighs the source tasks' experts anew for each row",
    "map": "gives each row to the expert of its likeliest source task",
    "average": "gives every source task's expert the same weight",
    "joint": "weighs the experts by the gate's joint posterior over a task's rows",
}

Role = Literal["model", "gating", "reading", "pooled", "supplied"]


class Method(NamedTuple):
    name: str
    role: Role
    description: str


ALONE = Method(
    "each row alone",
    "reading",
    "The model before it has read the task's other rows, as on a site's first day.",
)


@dataclass(frozen=True)
class Plan:
    """What is to be compared, and on which tasks."""

    model: Any
    outcome: Outcome
    reading: str
    supplied: Mapping[str, Supplied]
    task_names: tuple[str, ...]
    methods: tuple[Method, ...]  # the model first

    def remarks(self, rows: Rows) -> Iterator[str]:
        """On how the arguments were read."""
        for name, baseline in self.supplied.items():
            if isinstance(baseline, SuppliedScore) and baseline.score.surprising:
                yield f"{quoted(name)} is read as {baseline.score.read_as}."
        if nameless := np.count_nonzero((rows.tasks == NO_ID) & (rows.weights > 0)):
            yield f"Rows with no task id are left out: {nameless:,}."
        if unscored := np.count_nonzero(~self.outcome.can_score(rows.targets)):
            yield f"Rows are not scored if {self.outcome.why_unscored}: {unscored:,} here."


def read_plan(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    pos_label: Any,
    reading: str,
    baselines: Any,
    horizon: Any = None,
) -> tuple[Rows, Plan]:
    """The arguments of `evaluate`."""
    require_aligned(X, y=y, sample_weight=sample_weight)
    # The copy knows its columns by name, since a position shifts when one is dropped.
    frame = as_frame(X)
    model = clone(model).set_params(task=find_task_columns(frame, model.task)[-1])
    if (exposure := getattr(model, "exposure", None)) is not None:
        model.set_params(exposure=(exposure := find_exposure_column(frame, exposure)))
    rows, outcome, names = read_rows(
        model, frame, y, sample_weight, pos_label, horizon, model.task, exposure
    )
    require(
        np.isin(rows.weights, (0, 1)).all() or has_fit_parameter(model, "sample_weight"),
        f"{type(model).__name__} takes no weights. Use the default model, or leave them out.",
    )
    supplied = read_baselines(baselines, rows, outcome, model.task, as_array=not is_frame(X))
    rules = (rule for rule in model.gating_rules if rule not in (model.gating, COSTLY_RULE))
    methods = [
        own_method(model),
        *(
            Method(rule, "gating", f"The same fit, with a rule that {RULES[rule]}.")
            for rule in rules
        ),
        *([ALONE] if reading == "batch" and has_readings(model) else []),
        Method(POOLED_GP, "pooled", "The same estimator, fitted with no task column."),
        *(
            Method(p.name, "pooled", p.description)
            for p in outcome.peers(rows.targets[rows.weights > 0])
        ),
    ]
    return rows, Plan(model, outcome, reading, supplied, names, with_supplied(methods, supplied))


def read_rows(
    model: Any,
    frame: pd.DataFrame,
    y: Any,
    sample_weight: Any,
    pos_label: Any,
    horizon: Any,
    task: str | None,
    exposure: str | None,
) -> tuple[Rows, Outcome, tuple[str, ...]]:
    """With the tasks' names. A row of weight zero keeps its position, but belongs to no task."""
    weights = read_weights(sample_weight, frame.index)
    present = weights > 0
    ids = read_task_ids(frame[present], task)
    limits.require_at_most(len(ids.names), limits.TASKS, "tasks", f"Is {task!r} a row id?")
    outcome, known = read_outcome(model, y, frame.index, weights, ids.codes, pos_label, horizon)
    tasks, exposures = np.full(len(frame), NO_ID), np.ones(len(frame))
    targets = np.zeros((len(frame), *known.shape[1:]), dtype=known.dtype)
    tasks[present], targets[present] = ids.codes, known
    if exposure is not None:
        exposures[present] = np.exp(read_log_exposures(frame[exposure][present]))
    return (
        Rows(frame, np.arange(len(frame)), tasks, targets, weights, exposures),
        outcome,
        ids.names,
    )


def has_readings(model: Any) -> bool:
    """The published model has none: it always reads a task's rows together."""
    return "reading" in model.get_params()


def predict_as(reading: str, model: Any, X: pd.DataFrame, outcome: Outcome) -> Array:
    if has_readings(model):
        model = copy(model).set_params(reading=reading)
    elif reading == "single":
        X = X.assign(**{model.task: None})  # a row with no task id is read alone
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Each row of .* was predicted alone")
        return outcome.distribution(model, X)


def own_method(model: Any) -> Method:
    rule = RULES.get(str(model.gating))  # `fit` refuses an unknown one
    return Method(model.gating, "model", f"Tutelage, with its own gating rule, which {rule}.")


def with_supplied(
    methods: Sequence[Method], supplied: Mapping[str, Supplied]
) -> tuple[Method, ...]:
    for name, *_ in methods:
        require(
            name not in supplied,
            f"{quoted(name)} is the name of one of Tutelage's own methods. Rename that baseline.",
        )
    return *methods, *(Method(name, "supplied", b.description) for name, b in supplied.items())


def predict_folds(
    plan: Plan, rows: Rows, folds: Sequence[Fold], n_jobs: int | None
) -> dict[str, pd.DataFrame]:
    """For each method, the outcome's table of the test rows of one fold after another."""
    # The user's baselines come first, so that a fault in one shows at once.
    fits: list[Callable[[Plan, Split], dict[str, Array]]] = [
        *(partial(_by_supplied, name) for name in plan.supplied),
        *(_by_model, _by_pooled_gp, _by_peers),
    ]
    splits = (_take(rows, fold) for fold in folds)
    jobs = (delayed(_run)(fit, plan, split) for split in splits for fit in fits)
    results = _as_they_come(jobs, n_jobs)
    pieces = defaultdict(list)
    for number, fold in enumerate(track(folds, "Holding out tasks"), start=1):
        for _ in track(fits, f"Fold {number} of {len(folds)}"):
            for method, predicted in next(results).items():
                pieces[method].append(plan.outcome.tabulate(predicted, rows.targets[fold.test]))
    next(results, None)  # lets joblib finish
    return {name: pd.concat(pieces[name], ignore_index=True) for name, *_ in plan.methods}


def _run(fit: Callable[[Plan, Split], Any], plan: Plan, split: Split) -> Any:
    """That a rare category is missing from one fold's training rows is no fault of the table."""
    with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
        return fit(plan, split)


def _as_they_come(jobs: Iterable[Any], n_jobs: int | None) -> Iterator[dict[str, Array]]:
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # the multiprocessing back end returns only a finished list
        parallel = Parallel(n_jobs)
    results: Iterable[dict[str, Array]] = parallel(jobs)
    return iter(results)


def _take(rows: Rows, fold: Fold) -> Split:
    labelled = replace(rows.take(fold.labelled), weights=np.ones(len(fold.labelled)))
    return Split(rows.take(fold.train), labelled, rows.take(fold.test).unlabelled())


def _by_model(plan: Plan, split: Split) -> dict[str, Array]:
    outcome, columns = plan.outcome, _filled_columns(split.train)
    train, labelled, test = (replace(rows, frame=rows.frame[columns]) for rows in split)
    fitted = clone(plan.model).fit(train.frame, outcome.decode(train.targets), **train.weighting)
    labelled = labelled.take(np.flatnonzero(outcome.can_adapt(labelled.targets, train.targets)))
    if len(labelled):
        y = outcome.decode(labelled.targets)
        fitted = fitted.adapt(labelled.frame, y, ids=labelled.positions)
    predicted = {}
    for name, role, _ in plan.methods:
        if role in ("model", "gating"):
            model = copy(fitted).set_params(gating=name)
            predicted[name] = predict_as(plan.reading, model, test.frame, outcome)
        elif role == "reading":
            predicted[name] = predict_as("single", fitted, test.frame, outcome)
    return predicted


@dataclass(frozen=True)
class _PooledModel:
    """The model with no task column, as a baseline."""

    model: Any

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return cross_fitted(partial(self.predictor, outcome, outcome.means), train, outcome)

    def predictor(self, outcome: Outcome, predict: Callable[..., Array], train: Rows) -> Predictor:
        columns = _filled_columns(train).drop(self.model.task)
        pooled = clone(self.model).set_params(task=None)
        pooled.fit(train.frame[columns], outcome.decode(train.targets), **train.weighting)
        return lambda rows: predict(pooled, rows.frame[columns])


def _by_pooled_gp(plan: Plan, split: Split) -> dict[str, Array]:
    pooled, outcome = _PooledModel(plan.model), plan.outcome
    if len(split.labelled):
        return {POOLED_GP: predict_split(pooled, split, outcome)}
    return {POOLED_GP: pooled.predictor(outcome, outcome.distribution, split.train)(split.test)}


def _by_peers(plan: Plan, split: Split) -> dict[str, Array]:
    """The peers' inputs are encoded as the model's are, from the training rows alone."""
    train, exposure = split.train, getattr(plan.model, "exposure", None)
    columns = _filled_columns(train).drop([plan.model.task, exposure], errors="ignore")
    schema = Schema.learn(train.frame[columns], train.weights, True, (), None)
    encoder = Encoder.learn(schema, schema.read(train.frame[columns]), train.weights)

    def encode(rows: Rows) -> Array:
        return encoder(schema.read(rows.frame[columns]))

    return {
        peer.name: predict_split(TunedPeer(peer, encode), split, plan.outcome)
        for peer in plan.outcome.peers(train.targets)
    }


def _by_supplied(name: str, plan: Plan, split: Split) -> dict[str, Array]:
    return {name: predict_split(plan.supplied[name], split, plan.outcome)}


def _filled_columns(train: Rows) -> pd.Index:
    """A column that only held-out tasks fill teaches nothing, and `fit` could not tell its type."""
    return train.frame.columns[train.frame.notna().any()]
