"""The work of `lesson`: choosing a table's rows for a fitted model or a common learner."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted
from tutelage.cli.models import labels_of, read_rows, require_ability
from tutelage.cli.output import MOST_ROWS, say, show_table, title
from tutelage.io import OutcomeKind, ReadOptions
from tutelage.io.reading import read_tables
from tutelage.io.rows import Rows
from tutelage.io.table import Table
from tutelage.io.training_set import Roles
from tutelage.io.writing import with_columns
from tutelage.models.loading import load
from tutelage.models.meta_gp.lessons import random_losses
from tutelage.models.teach_estimator import teach_estimator
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.tasks import read_task_ids
from tutelage.report.teaching import TaskLesson, estimator_lesson_page, lessons_page
from tutelage.teaching import Lesson

MOST_LEVELS = 50  # of a category; the rarest share one indicator

# For classes, and for numbers. A lesson may have one row of a class, so there is one neighbour.
ESTIMATORS = {
    "logistic": (LogisticRegression(), None),
    "ridge": (None, Ridge()),
    "svm": (SVC(), TransformedTargetRegressor(SVR(), transformer=StandardScaler())),
    "knn": (KNeighborsClassifier(1), KNeighborsRegressor(1)),
    "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
    "forest": (RandomForestClassifier(), RandomForestRegressor()),
    "lda": (LinearDiscriminantAnalysis(), None),
    "naive-bayes": (GaussianNB(), None),
}


class OfModel:
    """A lesson for each task, from the first file's model and the other files' labelled rows."""

    def __init__(
        self,
        files: list[Path],
        read_options: ReadOptions,
        roles: Roles,
        typed: bool,
        size: int,
        start: str,
    ) -> None:
        model, self.data = load(files[0]), files[1:]
        require_ability(model, "lesson", "A lesson")
        rows = read_rows(model, self.data, read_options, roles.task, roles.ignore)
        X, y = rows.labelled(labels_of(model), roles.label)
        written = rows.as_written(typed)
        self.taught = [
            _teach(model, name, X.loc[pool], y.loc[pool], written, size, start)
            for name, pool in track(_pools(X, model.schema_.levels, size), "Choosing lessons")
        ]
        chosen = pd.concat(one.rows for one in self.taught)
        self.rows = with_steps(chosen, *(one.lesson for one in self.taught))
        self.like = rows.tables[0]

    def record(self) -> dict[str, Any]:
        tasks = [
            {
                "task": one.task,
                "size": one.lesson.size,
                "loss": one.lesson.loss,
                "random_loss": one.random_loss,
                "indices": one.rows.index,
                "losses": one.lesson.losses,
            }
            for one in self.taught
        ]
        return {"tasks": tasks}

    def show(self) -> None:
        rows = [(t.task, t.lesson.size, t.lesson.loss, t.random_loss) for t in self.taught]
        say("How far a student ends from the model (mean KL divergence), by the rows that it saw:")
        show_table(["task", "rows", "chosen", "random"], rows, digits=4, most=MOST_ROWS)

    def page(self) -> str:
        return lessons_page(self.taught, name=title(self.data))


class OfLearner:
    """One lesson for a common estimator. `search` holds the options of `teach_estimator`."""

    def __init__(
        self,
        data: list[Path],
        read_options: ReadOptions,
        roles: Roles,
        typed: bool,
        name: str,
        search: Any,
    ) -> None:
        estimator, rows, y = _read_problem(name, read_tables(data, read_options), roles)
        self.lesson = teach_estimator(estimator, _encoded(rows), y, **search)
        self.chosen = rows.as_written(typed).iloc[self.lesson.indices]
        self.rows, self.like = with_steps(self.chosen, self.lesson), rows.tables[0]
        self.name, self.data = name, data

    def record(self) -> dict[str, Any]:
        figures = ("size", "metric", "loss", "losses", "indices", "optimal", "note")
        errors = {name.replace(" ", "_"): error for name, error in self.lesson.errors.items()}
        return {
            "learner": self.name,
            **{name: getattr(self.lesson, name) for name in figures},
            "held_out": {"rows": len(self.lesson.held_out), **errors},
        }

    def show(self) -> None:
        lesson, searched = self.lesson, len(self.lesson.searched)
        error = f"the {lesson.metric} is {lesson.loss:.4g}"
        say(f"Chose {lesson.size:,} of {counted(searched, 'row')}, on which {error}.")
        if len(lesson.held_out):
            held_out = counted(len(lesson.held_out), "held-out row")
            say(f"On {held_out}, by the rows that the learner was fitted to:")
            errors = (f"{error:.4g}" for error in lesson.errors)
            rows = zip(lesson.errors.index, [lesson.size] * 3 + [searched], errors, strict=True)
            show_table(["lesson", "rows", lesson.metric], rows)
        if lesson.note:
            say(lesson.note)

    def page(self) -> str:
        name = title(self.data)
        return estimator_lesson_page(self.lesson, self.chosen, learner=self.name, name=name)


def with_steps(rows: pd.DataFrame, *lessons: Lesson) -> pd.DataFrame:
    """The lessons' rows, with the columns that `lesson` adds."""
    steps = np.concatenate([np.arange(lesson.size) + 1 for lesson in lessons])
    losses = np.concatenate([lesson.losses for lesson in lessons])
    return with_columns(
        rows, {"step": steps, "loss": np.where(np.isfinite(losses), losses, np.nan)}
    )


def show_rows(frame: pd.DataFrame) -> None:
    """The first rows, with their first columns and their last, where a label usually is."""
    width = frame.shape[1]
    part = frame.iloc[:MOST_ROWS, [k for k in range(width) if k < 5 or k >= width - 3]]
    say(
        "The chosen rows:"
        if part.shape == frame.shape
        else "The chosen rows in part; -o writes all:"
    )
    show_table(list(part), part.astype(object).where(part.notna(), None).to_numpy().tolist())


def _pools(X: pd.DataFrame, levels: tuple[str, ...], size: int) -> list[tuple[str, pd.Index]]:
    """Each task with the index of its rows."""
    pools, column = [], levels[-1] if levels else None
    for task, positions in read_task_ids(X, levels).groups():
        if task is None:
            notice(f"Left out {counted(len(positions), 'row')} with no id in {quoted(column)}.")
        else:
            pools.append((task, X.index[positions]))
    if not pools:
        raise ValueError(f"No labelled row names its task. Fill in the column {quoted(column)}.")
    if small := [task for task, pool in pools if len(pool) < size]:
        notice(f"Fewer than {size:,} rows have a label in {listed(small)}, so all are taken.")
    return pools


def _teach(
    model: Any,
    task: str,
    X: pd.DataFrame,
    y: pd.Series,
    written: pd.DataFrame,
    size: int,
    start: str,
) -> TaskLesson:
    chosen = model.lesson(X, y, size=min(size, len(X)), start=start)
    baseline = random_losses(model._lesson_scorer(X, y, chosen.size, start), chosen.size)
    return TaskLesson(task, chosen, written.loc[X.index[chosen.indices]], baseline)


def _read_problem(name: str, tables: Sequence[Table], roles: Roles) -> tuple[Any, Rows, pd.Series]:
    """The estimator, the labelled rows and their labels."""
    classifier, regressor = ESTIMATORS[name]
    if roles.outcome is None and None in (classifier, regressor):
        outcome = OutcomeKind.CLASSES if regressor is None else OutcomeKind.NUMBER
        roles = roles._replace(outcome=outcome)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "With no --task")
        training = roles.training_set(tables)
    estimator = classifier if training.outcome == OutcomeKind.CLASSES else regressor
    if estimator is None:
        raise ValueError(f"--learner {name} cannot go with --outcome {training.outcome}.")
    *parents, task = training.levels
    if tables[0].find(task):
        notice(f"{quoted(task)} names the tasks, so the learner does not see it.")
    columns = tuple(training.columns)
    schema = Schema(tuple(training.X), True, task, roles.label, columns, parents=tuple(parents))
    return estimator, Rows(training.tables, training.X, schema, ()), training.y


def _encoded(rows: Rows) -> np.ndarray:
    """Numbers and dates standardised, with gaps at the median; and categories as indicators."""
    parts = []
    for column in rows.schema.columns:
        cells = rows.X[column.name]
        if column.kind == "category":
            indicators = OneHotEncoder(max_categories=MOST_LEVELS, sparse_output=False)
            parts.append(indicators.fit_transform(cells.astype(str).to_frame()))
        else:
            numbers = pd.to_numeric(cells).astype(float).where(cells.notna()).to_frame()
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            parts.append(StandardScaler().fit_transform(imputer.fit_transform(numbers)))
    return np.hstack(parts)
