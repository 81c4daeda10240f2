"""Processor seconds to fit a number, and a class cut from it, on the same rows."""

from time import process_time

import pandas as pd

from benchmarks.folds import geometric_mean, print_table
from benchmarks.numbers.tables import NUMBERS, folds_of, model_for
from tutelage import MetaGPClassifier


def seconds(model, X, y) -> float:
    start = process_time()
    model.fit(X, y)
    return process_time() - start


def report(given) -> None:
    results = {}
    for name in (name for name in given.sets if name in NUMBERS):
        fold = folds_of(given.data, name, given.seed)[0]
        classifier = MetaGPClassifier("task", random_state=given.seed)
        results[name] = {
            "regressor": seconds(model_for(name, given.seed), fold.X, fold.y),
            "classifier": seconds(classifier, fold.X, fold.y > fold.y.median()),
        }
    table = pd.DataFrame(results).T.rename_axis("seconds to fit")
    table["over classifier"] = table["regressor"] / table["classifier"]
    table.loc["geometric mean"] = table.filter(like="over ").apply(geometric_mean)
    print_table(table, digits=2)
