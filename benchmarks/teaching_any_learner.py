"""Lessons for scikit-learn's classifiers, and Ma and others' subsets for linear learners."""

import argparse
import time
from unittest import mock

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.folds import print_table
from tutelage import teach_estimator
from tutelage.teaching import LogisticLearner, RidgeLearner, impedance, teach

# The loader, the number of splits and the seconds for each.
DATA = {"iris": (load_iris, 10, 3), "wine": (load_wine, 10, 3), "digits": (load_digits, 3, 15)}
CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "SVM": SVC(),
    "one neighbour": KNeighborsClassifier(1),
    "tree": DecisionTreeClassifier(),
}
TARGET, PENALTY, TRIALS, SECONDS = np.full(2, 0.5**0.5), 0.1, 9, 5
PUBLISHED = {
    "logistic": {16: 8.5e-4, 64: 1.3e-3, 256: 6.3e-3, 1024: 1.3e-2},
    "ridge": {16: 7.8e-3, 64: 7.5e-3, 256: 5.6e-3, 1024: 4.1e-3},
}


def classifiers(seed: int) -> None:
    rows = {}
    for data, (load, splits, seconds) in DATA.items():
        X, y = load(return_X_y=True)
        for name, model in CLASSIFIERS.items():
            if data == "wine" and name != "tree":  # its columns are in different units
                model = make_pipeline(StandardScaler(), model)
            options = {"size": 2 * len(set(y)), "time_limit": seconds}
            lessons = [
                teach_estimator(model, X, y, random_state=seed + split, **options)
                for split in range(splits)
            ]
            rows[f"{data}, {name}"] = sum(lesson.errors for lesson in lessons) / splits
    table = pd.DataFrame(rows).T.rename_axis("held-out error")
    print_table(table)
    wins = (table["chosen"] < table[["stratified random", "medoids"]].min(axis=1)).sum()
    ratio = gmean(table["chosen"] / table["stratified random"])
    print(f"Below both baselines in {wins} of {len(table)}; {ratio:.2f} of stratified random's.\n")


def digits(seed: int) -> None:
    started, data = time.process_time(), load_digits(return_X_y=True)
    lesson = teach_estimator(LogisticRegression(), *data, size=20, random_state=seed)
    seconds = time.process_time() - started
    print(f"Twenty digits, in {seconds:.0f} s: {lesson.errors.round(3).to_dict()}\n")


class OwnRidge:
    """The same learner as a user might write it, with no formulas for the search."""

    exchangeable = True

    def update(self, examples: tuple[np.ndarray, np.ndarray]) -> None:
        X, y = examples
        self.weights = np.linalg.solve(X.T @ X + PENALTY * np.eye(2), X.T @ y)

    def log_density(self, target: np.ndarray) -> float:
        return -np.linalg.norm(self.weights - target)


def subsets(seed: int) -> None:
    learners = {
        "logistic": ("logistic", LogisticLearner(PENALTY, boundary=True)),
        "ridge": ("ridge", RidgeLearner(PENALTY)),
        "ridge, one's own": ("ridge", OwnRidge()),
    }
    rows = {f"{kind}, published": ratios for kind, ratios in PUBLISHED.items()}
    for name, (kind, learner) in learners.items():
        rng, rows[name] = np.random.default_rng(seed), {}
        for n in PUBLISHED[kind]:
            ratios = []
            for X in rng.standard_normal((TRIALS, n, 2)):
                y = np.sign(X @ TARGET) if kind == "logistic" else rng.normal(X @ TARGET, 0.1**0.5)
                lesson = teach(learner, TARGET, pool=(X, y), time_limit=SECONDS)
                ratios.append(lesson.loss / impedance(learner, TARGET, (X, y)))
            rows[name][n] = np.median(ratios)
    table = pd.DataFrame(rows).T.sort_index().map("{:.1e}".format)
    print_table(table.rename_axis("risk over the whole sample's"))


def main() -> None:
    parts = {part.__name__: part for part in (classifiers, digits, subsets)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    # Time limits count CPU seconds here, so that other work on the machine cuts no search short.
    with mock.patch("time.monotonic", time.process_time):
        for name in [given.only] if given.only else parts:
            parts[name](given.seed)


if __name__ == "__main__":
    main()
