"""`tutelage lesson --learner`: a common estimator by name, and users' columns as its numbers."""

import warnings
from collections.abc import Sequence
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

from tutelage._words import counted, notice, quoted
from tutelage.cli.terminal import say, show_table
from tutelage.io.options import OutcomeKind
from tutelage.io.rows import Rows
from tutelage.io.table import Table
from tutelage.io.training_set import Roles
from tutelage.models.teach_estimator import EstimatorLesson
from tutelage.preprocessing.schema import Schema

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


def read_problem(name: str, tables: Sequence[Table], roles: Roles) -> tuple[Any, Rows, pd.Series]:
    """The estimator, the labelled rows and their labels."""
    classifier, regressor = ESTIMATORS[name]
    if roles.outcome is None and None in (classifier, regressor):
        roles = roles._replace(
            outcome=OutcomeKind.CLASSES if regressor is None else OutcomeKind.NUMBER
        )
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


def encoded(rows: Rows) -> np.ndarray:
    """Numbers and dates standardised, with gaps at the median; and categories as indicators."""
    parts = []
    for column in rows.schema.columns:
        cells = rows.X[column.name]
        if column.kind == "category":
            indicators = OneHotEncoder(max_categories=MOST_LEVELS, sparse_output=False)
            parts.append(indicators.fit_transform(cells.astype(str).to_frame()))
        else:
            numbers = pd.to_numeric(cells).astype(float).where(cells.notna()).to_frame()
            filled = SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(
                numbers
            )
            parts.append(StandardScaler().fit_transform(filled))
    return np.hstack(parts)


def record(lesson: EstimatorLesson) -> dict[str, Any]:
    figures = ("size", "metric", "loss", "losses", "indices", "optimal", "note")
    held_out = {name.replace(" ", "_"): error for name, error in lesson.errors.items()}
    return {name: getattr(lesson, name) for name in figures} | {
        "held_out": {"rows": len(lesson.held_out), **held_out}
    }


def show(lesson: EstimatorLesson) -> None:
    searched, held_out = len(lesson.searched), len(lesson.held_out)
    error = f"the {lesson.metric} is {lesson.loss:.4g}"
    say(f"Chose {lesson.size:,} of {counted(searched, 'row')}, on which {error}.")
    if held_out:
        say(f"On {counted(held_out, 'held-out row')}, by the rows that the learner was fitted to:")
        sizes = [lesson.size] * 3 + [searched]
        errors = (f"{error:.4g}" for error in lesson.errors)
        show_table(
            ["lesson", "rows", lesson.metric], zip(lesson.errors.index, sizes, errors, strict=True)
        )
    if lesson.note:
        say(lesson.note)
