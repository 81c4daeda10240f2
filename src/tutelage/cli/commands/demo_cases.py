"""The demo's data sets, and the job that it does on each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival, evaluate, validate
from tutelage.cli.commands.added_columns import predictions
from tutelage.cli.commands.lesson import steps
from tutelage.datasets import load_digit_pairs, make_toy_one
from tutelage.io.writing import with_columns, write_table
from tutelage.report import DemoCase

HOSPITALS, CLINICS, PATIENTS = 12, 8, 50

FILES = ("-sources.csv", "-new.csv", "-few.csv", ".tutelage", "-predictions.csv", "-lesson.csv")
FEW_LABELS = 20
LESSON_SIZE = 10
DECIMALS = 4


def make_stays() -> tuple[pd.DataFrame, pd.Series]:
    """Log-normal stays, with a level and an effect of severity that differ between hospitals."""
    rng, rows = np.random.default_rng(0), HOSPITALS * PATIENTS
    hospital = np.arange(rows) // PATIENTS
    X = pd.DataFrame(
        {
            "task": hospital + 1,
            "age": rng.integers(18, 95, rows),
            "severity": rng.uniform(0, 10, rows).round(1),
            "admission": rng.choice(["planned", "emergency"], rows),
        }
    )
    levels, slopes = rng.normal([[0.8], [0.12]], [[0.2], [0.02]], (2, HOSPITALS))[:, hospital]
    logs = levels + slopes * X["severity"] + 0.3 * (X["admission"] == "emergency")
    logs += 0.015 * np.maximum(X["age"] - 60, 0) + rng.normal(0, 0.3, rows)
    return X, np.exp(logs).round(2).rename("label")


def make_relapses() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Months to a relapse, whose rate differs between clinics. Follow-up ends within five years."""
    rng, rows = np.random.default_rng(0), CLINICS * PATIENTS
    clinic = np.arange(rows) // PATIENTS
    age, stage = rng.integers(30, 90, rows), rng.integers(1, 5, rows)
    logs = rng.normal(0, 0.3, CLINICS)[clinic] - 0.7 * stage - 0.03 * np.abs(age - 55)
    relapse, left = np.exp(5.5 + logs) * rng.weibull(1.5, rows), rng.uniform(12, 60, rows)
    y = pd.DataFrame({"time": np.minimum(relapse, left).round(1), "event": 1 * (relapse < left)})
    return pd.DataFrame({"task": clinic + 1, "age": age, "stage": stage}), y


@dataclass(frozen=True)
class Case:
    prefix: str
    name: str
    description: str
    load: Callable[[], tuple[pd.DataFrame, pd.Series | pd.DataFrame]]
    estimator: type[MetaGPClassifier | MetaGPRegressor | MetaGPSurvival] = MetaGPClassifier


@dataclass(frozen=True)
class Outcome:
    page: DemoCase
    new_task: str
    measure: str  # "accuracy"; for a number the "coverage" of its 90% intervals; or "auc"
    score: float


CASES = (
    Case(
        "toy",
        "Toy I",
        "Six generated tasks in two clusters, which label the same region in opposite ways.",
        partial(make_toy_one, rows_per_task=150, random_state=0),
    ),
    Case(
        "digits",
        "Digit pairs",
        "Fifteen tasks, each to tell one even handwritten digit from one odd.",
        load_digit_pairs,
    ),
    Case(
        "stays",
        "Hospital stays",
        "Twelve generated hospitals, where the label is a number: a patient's days in hospital.",
        make_stays,
        MetaGPRegressor,
    ),
    Case(
        "relapse",
        "Time to relapse",
        "Eight generated clinics, where the label is the time to an event, and may be censored.",
        make_relapses,
        MetaGPSurvival,
    ),
)


def run_case(case: Case, folder: Path) -> Outcome:
    """Evaluate on all the tasks; then learn from all but the last, and predict and teach that."""
    X, y = case.load()
    X = X.round(DECIMALS)
    model = case.estimator(task="task", random_state=0)
    evaluation = evaluate(model, X, y)

    new_task = X["task"].max()
    new = X["task"] == new_task
    model.fit(X[~new], y[~new])
    added = predictions(model, X[new])
    lesson = model.lesson(X[new], y[new], size=LESSON_SIZE)

    table = X.join(y)
    some_labels = y[new].sample(FEW_LABELS, random_state=0).astype(str)
    sources, unseen, few, saved, predicted, taught = (folder / (case.prefix + e) for e in FILES)
    write_table(table[~new], sources)
    write_table(table[new], unseen)
    write_table(X[new].join(some_labels), few)
    model.save(saved)
    write_table(with_columns(table[new], added), predicted)
    write_table(with_columns(table[new].iloc[lesson.indices], steps(lesson)), taught)

    page = DemoCase(case.name, case.description, evaluation, model, X[new])
    if "lower" in added:
        measure, right = "coverage", y[new].between(added["lower"], added["upper"])
    elif isinstance(model, MetaGPSurvival):
        measure, right = "auc", validate(model, X[new], y[new]).summary["auc"][:1]
    else:
        measure, right = "accuracy", y[new] == added["prediction"]
    return Outcome(page, str(new_task), measure, float(right.mean()))
