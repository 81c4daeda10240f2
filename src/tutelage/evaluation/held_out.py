"""`evaluate`: hold rows out, fit every method to the rest, and score their predictions."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from tutelage._progress import shown, track
from tutelage._words import UnfamiliarValueWarning, counted, listed, quoted, require
from tutelage.evaluation.baselines import Fitted, Predictor, TunedPeer, cross_fitted, predict_split
from tutelage.evaluation.folds import HOLD_OUTS, Fold, Rows, Split, make_folds, with_labels
from tutelage.evaluation.methods import POOLED_GP, Plan, predict_as, read_plan
from tutelage.evaluation.outcomes import Outcome
from tutelage.evaluation.peers import learn_inputs, with_known_levels
from tutelage.evaluation.result import Evaluation, score_rows
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.parsing.values import as_text, kind_of, text_codes
from tutelage.preprocessing.tasks import levels_of

FEWEST_PARENTS = 5  # that a column must have for a note to suggest nesting
READINGS = ("batch", "single")


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    hold_out: str = "tasks",
    order_by: Any = None,
    gap: float = 0,
    cv: Any = None,
    pos_label: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    sample_weight: Any = None,
    reading: str = "batch",
    labels: int = 0,
    baselines: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Validate a model on rows that it has not seen, beside baselines that pool the tasks.

    Parameters
    ----------
    model : MetaGPClassifier, MetaGPRegressor, MetaGPSurvival or CMTMCClassifier
        Its `task` says which column holds the task. Copies are fitted; it is not changed.
    X : pandas or polars frame, or array, of shape (rows, columns)
    y : array-like of shape (rows,)
    hold_out : {"tasks", "parents", "rows", "future"}, default="tasks"
        Whole tasks; the outermost groups of nested tasks, which the statistics are then by; some
        rows of every task; or the later rows, with nothing later learned from.
    order_by : str, int or array-like of shape (rows,), optional
        For "future": a column of X, which stays a feature, or else each row's date or number.
    gap : float, default=0
        For "future", where outcomes take time to come: only rows more than this before a held-out
        period are learned from. It is in the unit of `order_by`, or in days for dates and times.
    cv : int, splitter or iterable of (train, test) positions, optional
        By default four folds, or as many as there are tasks. For "future" they share the later
        half of the rows. A splitter gets the held-out tasks or parents as its groups; for "future"
        it splits the distinct values of `order_by`. Folds that would leak are refused.
    pos_label : class, optional
        The class whose ranking and calibration are measured, against the rest. By default the
        rarer of two. With more classes and no `pos_label`, AUC and average precision are means
        over them all, and calibration is that of each row's likeliest class. For the time to an
        event it names a cause, and by default any event counts.
    horizon : float, optional
        The time by which a `MetaGPSurvival`'s risks are scored. By default its own `horizon`, or
        else the median time of the events.
    n_jobs : int, optional
        How many fits run at once, through joblib.
    sample_weight : array-like of shape (rows,), optional
        A row of weight k counts as k rows in every fit and score, and one of weight 0 is absent.
    reading : {"batch", "single"}, default="batch"
        Whether the model reads a held-out task's rows together, or each alone, as on a site's
        first day. The model's own `reading` is not used. With "batch", the summary also has the
        model with each row alone. Under "rows" and "future", each row is always read alone.
    labels : int, default=0
        How many random rows of each held-out task or parent are labelled, and not scored. The model
        adapts to them, and every baseline learns an intercept for the task from them. The model's
        `random_state` seeds the draw.
    baselines : dict, optional
        More methods to compare, by name. An estimator is cloned and fitted in each fold, to X
        without the task's columns; wrap one that is already fitted in
        `sklearn.frozen.FrozenEstimator`. An array holds an existing score's prediction for each
        row of X: a mean, a column of probabilities for each class, or one column. That is of
        `pos_label` if there is one, else of 1 rather than 0, else of the rarer class.

    Returns
    -------
    Evaluation
        With `findings`, `summary`, `by_task`, `heterogeneity` and every held-out prediction.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from tutelage import MetaGPClassifier, evaluate
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=40, random_state=0)
    >>> model = MetaGPClassifier(task="task", random_state=0)
    >>> result = evaluate(model, X, y, cv=3, baselines={"in use": GaussianNB()})
    >>> bool(result.summary.loc["in use", "difference"] > 0)
    True
    """
    labels = 0 if labels is None else labels
    _check_options(model, reading, labels)
    _check_hold_out(model, hold_out, order_by, gap, labels)
    rows, plan = read_plan(
        model,
        X,
        y,
        sample_weight=sample_weight,
        pos_label=pos_label,
        horizon=horizon,
        hold_out=hold_out,
        order_by=order_by,
        gap=float(gap),
        reading=reading,
        baselines=baselines,
    )
    design, outcome = rows.design, plan.outcome
    seed = int(model.random_state) if isinstance(model.random_state, Integral) else 0
    names = design.groups_at(design.depth, plan.tasks).names
    parents = design.groups_at(design.depth - 1, plan.tasks).codes if design.depth else None
    given = make_folds(cv, rows, names, parents, seed)
    for fold in given:
        _require_learnable(outcome, rows, fold, names)
    held_out = _held_out(given)
    rows.targets[held_out] = outcome.among(rows.take(held_out)).targets
    scored = outcome.can_score(rows.targets)
    whole = folds = [f._replace(test=f.test[scored[f.test]]) for f in given if scored[f.test].any()]
    require(folds, f"No held-out row can be scored, since {outcome.why_unscored}.")
    if labels:
        folds = with_labels(whole, rows, labels, seed)
    with shown(getattr(model, "verbose", False)):
        tables = predict_folds(plan, rows, folds, n_jobs)
    before, after = (len(np.unique(rows.tasks[_held_out(each)])) for each in (whole, folds))
    remarks = [
        *outcome.fold_notes([(rows.targets[f.train], rows.targets[f.test]) for f in folds]),
        *(_known_task_notes(plan, rows, folds) if design.keeps_tasks else ()),
        *(() if design.keeps_tasks else _new_task_notes(plan, rows, labels, before - after)),
    ]
    known = np.zeros(len(rows), dtype=np.intp)
    for depth in range(design.depth):
        known += _is_known(design.groups_at(depth, plan.tasks).codes, folds)
    new = set(rows.tasks[_new_rows(rows, folds)])
    seen = [name for task, name in enumerate(names) if design.keeps_tasks and task not in new]
    return score_rows(plan, rows, [fold.test for fold in folds], tables, remarks, known, seen)


def _check_options(model: Any, reading: Any, labels: Any) -> None:
    name = type(model).__name__
    require(
        hasattr(model, "gating_rules") and not isinstance(model, type),
        "evaluate takes a MetaGPClassifier, a MetaGPRegressor, a MetaGPSurvival or a "
        f"CMTMCClassifier, not {name}. Give another estimator as one of the baselines.",
    )
    require(
        levels_of(model.task),
        f"evaluate scores each task, so the model must know their column: {name}(task='site').",
    )
    require(
        isinstance(reading, str) and reading in READINGS,
        f"reading must be one of {listed(READINGS)}, not {reading!r}.",
    )
    if not isinstance(labels, Integral) or isinstance(labels, bool) or int(labels) < 0:
        given = repr(labels) if np.ndim(labels) == 0 else f"a {type(labels).__name__}"
        raise ValueError(f"labels must be how many rows of a task get labels, not {given}.")
    require(
        not labels or hasattr(model, "adapt"),
        f"{name} cannot take in labels at a new task. Leave out labels, or use the default model.",
    )


def _check_hold_out(model: Any, hold_out: Any, order_by: Any, gap: Any, labels: int) -> None:
    require(
        isinstance(hold_out, str) and hold_out in HOLD_OUTS,
        f"hold_out must be one of {listed(HOLD_OUTS)}, not {hold_out!r}.",
    )
    require(
        hold_out != "parents" or levels_of(model.task)[1:],
        "Holding out parents needs nested tasks, but the task has one level. Give its columns, "
        "outermost first: task=['country', 'hospital'], or --task country --task hospital.",
    )
    require(
        hold_out != "future" or order_by is not None,
        "Holding out the future needs the rows' order in time. Name a column of dates or numbers "
        "with order_by or --order-by.",
    )
    require(
        isinstance(gap, Real) and not isinstance(gap, np.timedelta64) and float(gap) >= 0,
        f"gap must be a number from 0 up, in the unit of order_by or in days, not {gap!r}.",
    )
    require(
        hold_out == "future" or (order_by is None and not gap),
        f"{'gap' if order_by is None else 'order_by'} is for holding out the future. Add "
        "hold_out='future' or --hold-out future.",
    )
    require(
        not labels or hold_out in ("tasks", "parents"),
        f"labels are for new tasks, but with hold_out={hold_out!r} the tasks have theirs already. "
        "Leave them out.",
    )


def _require_learnable(outcome: Outcome, rows: Rows, fold: Fold, names: Sequence[str]) -> None:
    if outcome.can_learn(outcome.among(rows.take(fold.train)).targets):
        return
    design, noun = rows.design, outcome.noun
    if design.keeps_tasks:
        held_out, where = "rows", "earlier rows" if design.order_by else "rows"
    else:
        where = f"{design.unit}s"
        held_out = f"{where} {listed(names[task] for task in np.unique(rows.tasks[fold.test]))}"
    raise ValueError(
        f"With {held_out} held out, those left to train on have one {noun} only. Evaluating needs "
        f"a second {noun} in more of the {where}."
    )


def _held_out(folds: Sequence[Fold]) -> Indices:
    return np.unique(np.concatenate([fold.test for fold in folds]))


def _is_known(groups: Indices, folds: Sequence[Fold]) -> Mask:
    """Which held-out rows are of a group that their fold learns from."""
    known = np.zeros(len(groups), dtype=bool)
    for train, test, _ in folds:
        known[test] = np.isin(groups[test], groups[train])
    return known


def _new_rows(rows: Rows, folds: Sequence[Fold]) -> Indices:
    """The held-out rows whose fold learns from none of their task."""
    held_out = _held_out(folds)
    return held_out[~_is_known(rows.tasks, folds)[held_out]]


def _known_task_notes(plan: Plan, rows: Rows, folds: Sequence[Fold]) -> Iterator[str]:
    if plan.order is not None and rows.moments is not None:
        firsts = (fold.test[rows.moments[fold.test].argmin()] for fold in folds)
        starts = (as_text(plan.order.iloc[row]).removesuffix(" 00:00:00") for row in firsts)
        gap = rows.design.gap
        earlier = f"rows more than the gap of {gap:g} earlier" if gap else "earlier rows alone"
        advice = (
            " If outcomes come late, leave out the rows just before each start with gap or --gap, "
            f"in the unit of {quoted(plan.order.name)}, or in days for dates."
        )
        yield (
            f"By {quoted(plan.order.name)}, the held-out periods start at {listed(starts)}. Each "
            f"was predicted from {earlier}, {plan.outcome.late_outcomes}.{'' if gap else advice}"
        )
    if new := len(_new_rows(rows, folds)):
        yield f"Some held-out rows were of a task that had none to learn from: {new:,} here."


def _new_task_notes(plan: Plan, rows: Rows, labels: int, dropped: int) -> Iterator[str]:
    """`dropped` counts the held-out tasks that had no row left to score."""
    unit = rows.design.unit
    if plan.reading == "single":
        company = "with only its task's labelled rows" if labels else "as on a task's first day"
        yield f"The model read each held-out row alone, {company}."
    if labels:
        yield (
            f"Each held-out {unit} gave every method {counted(labels, 'labelled row')}, drawn at "
            "random and not scored. The model adapted to them, and each baseline learned an "
            f"intercept for the {unit}."
        )
    if dropped:
        yield (
            f"{unit.title()}s of {counted(labels, 'row')} or fewer leave none to score: "
            f"{dropped:,} here."
        )
    if len(rows.design.levels) == 1 and (column := next(_likely_parents(rows), None)):
        yield (
            f"Every task lies within one {quoted(column)}, and most share theirs with tasks that "
            "were learned from. To test a new one, make it the task's outer level, and give "
            "hold_out='parents' or --hold-out parents."
        )


def _likely_parents(rows: Rows) -> Iterator[str]:
    """Categories that are the same throughout each task, and have several tasks each."""
    named = rows.take(np.flatnonzero(rows.tasks >= 0))
    tasks = named.by_task()
    for name, cells in named.frame.items():
        if kind_of(cells) == "category":
            codes, texts = text_codes(cells)
            is_constant = np.array_equal(*tasks.range(1.0 * codes))
            if is_constant and FEWEST_PARENTS <= len(texts) <= len(tasks) / 2:
                yield name


def predict_folds(
    plan: Plan, rows: Rows, folds: Sequence[Fold], n_jobs: int | None
) -> dict[str, pd.DataFrame]:
    """For each method, the outcome's table of the test rows of one fold after another."""
    # The user's baselines come first, so that a fault in one shows at once.
    fits: list[Callable[[Plan, Split], dict[str, Array]]] = [
        *(partial(_by_supplied, name) for name in plan.supplied),
        *(_by_model, _by_pooled_gp, _by_peers),
    ]
    splits = (_take(plan.outcome, rows, fold) for fold in folds)
    jobs = (delayed(_run)(fit, plan, split) for split in splits for fit in fits)
    results = _as_they_come(jobs, n_jobs)
    pieces, what = defaultdict(list), "later rows" if rows.design.order_by else rows.design.hold_out
    for number, fold in enumerate(track(folds, f"Holding out {what}"), start=1):
        for _ in track(fits, f"Fold {number} of {len(folds)}"):
            for method, predicted in next(results).items():
                pieces[method].append(plan.outcome.tabulate(predicted, rows.targets[fold.test]))
    next(results, None)  # lets joblib finish
    return {name: pd.concat(pieces[name], ignore_index=True) for name, *_ in plan.methods}


def _run(fit: Callable[[Plan, Split], Any], plan: Plan, split: Split) -> Any:
    """That a rare category is missing from one fold's training rows is no fault of the table.

    And to a pooled model, which is not told the tasks, each may look like a repeated unit.
    """
    with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
        warnings.filterwarnings("ignore", "Rows that agree in .* seem to be of one unit")
        return fit(plan, split)


def _as_they_come(jobs: Iterable[Any], n_jobs: int | None) -> Iterator[dict[str, Array]]:
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # the multiprocessing back end returns only a finished list
        parallel = Parallel(n_jobs)
    results: Iterable[dict[str, Array]] = parallel(jobs)
    return iter(results)


def _take(outcome: Outcome, rows: Rows, fold: Fold) -> Split:
    labelled = replace(rows.take(fold.labelled), weights=np.ones(len(fold.labelled)))
    return Split(outcome.among(rows.take(fold.train)), labelled, rows.take(fold.test).unlabelled())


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
    """The model with no tasks, as a baseline. A level that is known is an ordinary column."""

    model: Any

    def fit(self, train: Rows, outcome: Outcome) -> Fitted:
        return cross_fitted(partial(self.predictor, outcome, outcome.means), train, outcome)

    def predictor(self, outcome: Outcome, predict: Callable[..., Array], train: Rows) -> Predictor:
        columns = _filled_columns(train).drop(list(train.design.levels))
        pooled, y = clone(self.model).set_params(task=None), outcome.decode(train.targets)
        pooled.fit(with_known_levels(train, columns), y, **train.weighting)
        return lambda rows: predict(pooled, with_known_levels(rows, columns))


def _by_pooled_gp(plan: Plan, split: Split) -> dict[str, Array]:
    pooled, outcome = _PooledModel(plan.model), plan.outcome
    if len(split.labelled):
        return {POOLED_GP: predict_split(pooled, split, outcome)}
    return {POOLED_GP: pooled.predictor(outcome, outcome.distribution, split.train)(split.test)}


def _by_peers(plan: Plan, split: Split) -> dict[str, Array]:
    train, exposure = split.train, getattr(plan.model, "exposure", None)
    features = _filled_columns(train).drop([*train.design.levels, exposure], errors="ignore")
    encode = learn_inputs(train, features, plan.outcome.responses(train))
    return {
        peer.name: predict_split(TunedPeer(peer, encode), split, plan.outcome)
        for peer in plan.outcome.peers(train.targets)
    }


def _by_supplied(name: str, plan: Plan, split: Split) -> dict[str, Array]:
    return {name: predict_split(plan.supplied[name], split, plan.outcome)}


def _filled_columns(train: Rows) -> pd.Index:
    """A column that only held-out tasks fill teaches nothing, and `fit` could not tell its type."""
    return train.frame.columns[train.frame.notna().any()]
