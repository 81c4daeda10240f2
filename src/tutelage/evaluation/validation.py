"""Validating one fitted model where the rows are, and combining what the sites send back."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from hashlib import file_digest
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from tutelage._words import NO_ID_NAME, UnfamiliarValueWarning, listed, quoted, require
from tutelage.evaluation.baselines import read_baselines
from tutelage.evaluation.folds import Design, Rows
from tutelage.evaluation.measures import Tallies, joined
from tutelage.evaluation.methods import (
    ALONE,
    Method,
    Plan,
    has_readings,
    own_method,
    predict_as,
    read_rows,
    with_supplied,
)
from tutelage.evaluation.outcomes import Outcome
from tutelage.evaluation.result import Evaluation, conclude, score_rows
from tutelage.evaluation.statistics.regression import Points
from tutelage.evaluation.summaries import read_summary
from tutelage.evaluation.tables import Study
from tutelage.gp.arrays import Indices
from tutelage.preprocessing.frames import is_frame, require_aligned
from tutelage.preprocessing.tasks import NO_ID, TaskIds, read_task_ids

# Parameters that say how a model is run, and not which model it is.
_INCIDENTAL = {"n_jobs": None, "verbose": False}

File = str | os.PathLike[str]


def validate(
    model: Any,
    X: Any,
    y: Any,
    *,
    pos_label: Any = None,
    horizon: float | None = None,
    sample_weight: Any = None,
    baselines: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Score a fitted model on the labelled rows of one task or many, with no refit.

    Parameters
    ----------
    model : fitted MetaGPClassifier, MetaGPRegressor, MetaGPSurvival or CMTMCClassifier
        It reads each task's rows together, and is also scored on each row alone. A fixed or adapted
        model is used as it stands.
    X : pandas or polars frame, or array, of shape (rows, columns)
    y : array-like of shape (rows,)
    pos_label, horizon, sample_weight
        As in `evaluate`.
    baselines : dict, optional
        As in `evaluate`, but an estimator must be fitted already. A baseline of numbers borrows
        the spread of the model's predictions.

    Returns
    -------
    Evaluation
        Its `save_summary` writes a file for `combine`.

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, validate
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=40, random_state=0)
    >>> new = X["task"] == 6
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X[~new], y[~new])
    >>> validate(model, X[new], y[new]).by_task["rows"].iloc[0].item()
    40
    """
    require(
        hasattr(model, "gating_rules") and hasattr(model, "tasks_") and not isinstance(model, type),
        f"validate takes a fitted Tutelage model, not this {type(model).__name__}. Fit or load "
        "one, or use evaluate, which fits its own. Give another estimator as one of the baselines.",
    )
    schema = model.schema_
    frame = schema.align(X, type(model).__name__, needs_task=False)
    require(len(frame), "X has no rows to validate on.")
    # The model asks for the task column if it needs one, and a fixed model knows its own task.
    with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
        first = model.responsibilities(frame[:1]).index[0] if schema.task else None
    is_named = set(schema.levels) <= set(frame) and read_task_ids(frame, schema.levels).names
    design = Design(None, schema.levels)
    require_aligned(X, y=y, sample_weight=sample_weight)
    given = sample_weight, pos_label, horizon, design if is_named else Design(None)
    rows, outcome, tasks = read_rows(model, frame, y, *given, schema.exposure)
    rows = replace(rows, design=design)
    if not (is_named and schema.levels):
        tasks = replace(tasks, names=(first or NO_ID_NAME,))
    supplied = read_baselines(baselines, rows, outcome, as_array=not is_frame(X))
    if has_readings(model) and not _has_read(model):
        model = copy(model).set_params(reading="batch")
        methods = with_supplied([own_method(model), ALONE], supplied)
    else:
        methods = with_supplied([own_method(model)], supplied)

    named = np.flatnonzero(rows.tasks != NO_ID)
    require(len(named), f"No row that has any weight names its task in {quoted(schema.task)}.")
    test = outcome.among(rows.take(named))
    rows.targets[named] = test.targets
    test = test.take(np.flatnonzero(outcome.can_score(test.targets)))
    require(len(test), f"No row can be scored, since {outcome.why_unscored}.")
    own = outcome.distribution(model, test.frame)
    distributions = {model.gating: own}
    if ALONE in methods:
        with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
            distributions[ALONE.name] = predict_as("single", model, test.frame, outcome)
    for name, baseline in supplied.items():
        try:
            distributions[name] = outcome.spread_like(baseline.as_it_stands(test, outcome), own)
        except NotFittedError as error:
            raise ValueError(f"validate fits nothing, so fit {quoted(name)} first.") from error
    tables = {name: outcome.tabulate(each, test.targets) for name, each in distributions.items()}
    plan, seen = Plan(model, outcome, "batch", supplied, tasks, methods), _seen(model, test)
    known = _known_parents(model, design, tasks, seen)
    return score_rows(plan, rows, [test.positions], tables, [], known, seen, fingerprint(model))


def _known_parents(model: Any, design: Design, tasks: TaskIds, seen: Sequence[str]) -> Indices:
    """For each row, how many of the levels above its task the model has had labels of."""
    adapted = getattr(model._engine, "adapted", ())
    learned = [*model.tasks_, *seen, *(t.task for t in adapted if t.task and len(t.labelled_ids))]
    count = np.zeros(len(tasks.codes), dtype=np.intp)
    for depth in range(design.depth):
        parents = design.groups_at(depth, tasks)
        count += np.isin(parents.names, [design.path_at(depth, t) for t in learned])[parents.codes]
    return count


def _has_read(model: Any) -> bool:
    """Whether the model has been adapted, or fixed for a task."""
    return bool(model._engine.adapted) or model._engine.fixed is not None


def _seen(model: Any, test: Rows) -> list[str]:
    """The tasks whose labels the model has learned from, at `fit` or since."""
    if model.task is None or not (has_readings(model) and _has_read(model)):
        return [] if model.task is None else list(model.tasks_)
    with warnings.catch_warnings(action="ignore", category=UnfamiliarValueWarning):
        found = model.diagnose(test.frame.iloc[np.unique(test.tasks, return_index=True)[1]])
    return list(found.index[found["known"] | (found["labels"] > 0)])


def fingerprint(model: Any) -> str:
    """A digest of the model's file, and so the same before saving and after loading.

    It is empty if the model cannot be saved, and so cannot have been sent anywhere.
    """
    plain = copy(model).set_params(**{k: v for k, v in _INCIDENTAL.items() if hasattr(model, k)})
    with tempfile.TemporaryDirectory() as folder, suppress(ValueError):
        plain.save(path := Path(folder, "model"))
        with path.open("rb") as stream:
            return file_digest(stream, "sha256").hexdigest()
    return ""


def combine(
    summaries: Iterable[File], *, pos_label: Any = None, horizon: float | None = None
) -> Evaluation:
    """Pool the summaries of one model, as if `validate` had been given all their tasks.

    Parameters
    ----------
    summaries : paths
        Files from `Evaluation.save_summary`, with no task in two of them.
    pos_label : class, optional
        By default the class that the summaries name or, of two, the rarer over all their rows.
    horizon : float, optional
        Of the time to an event: a check that every summary is of the risk by this time.

    Returns
    -------
    Evaluation
        With no `labels` or `predictions`. Its curves are drawn from each summary's bins.

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, combine, validate
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=40, random_state=0)
    >>> old = X["task"].isin([1, 2, 4, 5])
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X[old], y[old])
    >>> for task in (3, 6):
    ...     here = X["task"] == task
    ...     validate(model, X[here], y[here]).save_summary(f"{task}.json")
    >>> combine(["3.json", "6.json"]).by_task.index.unique("task").tolist()
    ['3', '6']
    """
    paths = [summaries] if isinstance(summaries, str | os.PathLike) else list(summaries)
    require(paths, "combine needs at least one summary.")
    studies = [(os.fspath(path), read_summary(path)) for path in paths]
    _check_alike(studies)
    if horizon is not None:
        _check_horizon(studies, horizon)
    scored = [(path, study) for path, study in studies if study.is_scored]
    require(scored, "Every summary is of too few rows to have any figures.")
    first = scored[0][1]
    parts = [(study.outcome, study.tallies_of(study.model)) for _, study in scored]
    outcome = first.outcome.shared(parts, pos_label)
    methods = [m for m in first.methods if all(m.name in study.tallies for _, study in scored)]

    parts_of = {method.name: _adopted(outcome, method, scored) for method in methods}
    tallies = {name: joined([part[0] for part in each]) for name, each in parts_of.items()}
    points = {name: Points.joined([part[1] for part in each]) for name, each in parts_of.items()}
    remarks = _remarks(scored, list(tallies))
    whole = replace(first, outcome=outcome, methods=(*methods,), tasks=_tasks(studies))
    whole = replace(whole, tallies=tallies, points=points, remarks=remarks)
    no_rows = pd.MultiIndex.from_tuples([], names=["fold", "task", "row"])
    labels, weights = (pd.Series([], no_rows, float, name) for name in ("label", "weight"))
    return conclude(whole, labels, weights, {})


def _adopted(
    outcome: Outcome, method: Method, studies: Sequence[tuple[str, Study]]
) -> list[tuple[Tallies, Points]]:
    """One method's figures from each study, as figures of the outcome that they share."""
    advice = "Give every site the same options, such as the positive class or the horizon."
    parts: list[tuple[Tallies, Points]] = []
    for path, study in studies:
        name = method.name
        adopted = outcome.adopt(study.outcome, study.tallies_of(name), study.points[name])
        if adopted is None:
            own, shared = (each.record() or each.name for each in (study.outcome, outcome))
            raise ValueError(f"{path} is of another outcome, {own}, than {shared}. {advice}")
        require(
            method.role != "supplied" or method in study.methods,
            f"{path} read {quoted(name)} in another way than {studies[0][0]} did. {advice}",
        )
        parts.append(({key: adopted[0][key] for key in study.tallies[name]}, adopted[1]))
    return parts


def _check_alike(studies: Sequence[tuple[str, Study]]) -> None:
    (first_path, first), homes = studies[0], dict[str, str]()
    for path, study in studies:
        require(
            study.fingerprint == first.fingerprint,
            f"{path} and {first_path} are of different models. Every site must validate the same "
            "model file, not one that it has adapted or fitted again.",
        )
        for task in study.tasks.index:
            require(
                task not in homes,
                f"The task {quoted(task)} is in both {homes.get(task)} and {path}, and would count "
                "twice. Give it once or, if they are different sites, give each its own id.",
            )
            homes[task] = path


def _check_horizon(studies: Sequence[tuple[str, Study]], horizon: Any) -> None:
    require(isinstance(horizon, Real), f"horizon is one time, not {horizon!r}.")
    for path, study in studies:
        if (own := study.outcome.record().get("horizon")) is None:
            raise ValueError(f"A horizon is for the time to an event, and {path} is not of one.")
        require(
            own == horizon,
            f"{path} is of the risk by {own:.15g}, not by {horizon:.15g}. A summary has one "
            "horizon, so for another the site must validate again, with horizon or --at.",
        )


def _tasks(studies: Sequence[tuple[str, Study]]) -> pd.DataFrame:
    """The tasks of all, whose groups are numbered on from one study to the next."""
    parts, start = [], 0
    for _, study in studies:
        groups = study.tasks["group"]
        parts.append(study.tasks.assign(group=groups.where(groups < 0, groups + start)))
        start += groups.max() + 1
    tasks = pd.concat(parts)
    return tasks.loc[list(read_task_ids(tasks.reset_index(names="task"), "task").names)]


def _remarks(studies: Sequence[tuple[str, Study]], kept: Sequence[str]) -> tuple[str, ...]:
    remarks = [
        f"{Path(path).name}: {remark}" for path, study in studies for remark in study.remarks
    ]
    if dropped := sorted({name for _, study in studies for name in study.tallies} - {*kept}):
        remarks.append(f"Methods that some summaries lack are left out: {listed(dropped)}.")
    return tuple(remarks)
