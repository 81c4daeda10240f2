"""CRPS and coverage at tasks never seen, against pooled peers; and at known tasks."""

from functools import partial

import pandas as pd

from benchmarks.folds import geometric_mean, over_seeds, print_table
from benchmarks.known_tasks import split
from benchmarks.numbers.peers import peer_quantiles
from benchmarks.numbers.tables import LEVELS, fitted_folds, model_for, scores_by_task


def compare(given, name: str, seed: int) -> pd.Series:
    peers, scores = given.cache(peer_quantiles)(given.data, name, seed), []
    for (fold, model), theirs in zip(fitted_folds(given.data, name, seed), peers, strict=True):
        methods = {"Tutelage": model.predict_quantiles(fold.X_test, LEVELS), **theirs}
        by_method = {key: scores_by_task(q, fold.X_test, fold.y_test) for key, q in methods.items()}
        scores.append(pd.concat(by_method, axis=1))
    mean = pd.concat(scores).mean()
    crps = mean.xs("crps", level=1)
    crps["over best peer"] = crps["Tutelage"] / crps.drop("Tutelage").min()
    crps["coverage"] = mean["Tutelage", "coverage"]
    return crps


def at_known_tasks(given, name: str, seed: int) -> pd.Series:
    fold = split(given.data, name, seed)
    model = model_for(name, seed).fit(fold.X, fold.y)
    quantiles = model.predict_quantiles(fold.X_test, LEVELS)
    return scores_by_task(quantiles, fold.X_test, fold.y_test).mean()


def averaged(measure, given) -> pd.DataFrame:
    means = {name: over_seeds(given, partial(measure, given, name)) for name in given.sets}
    return pd.DataFrame(means).T


def report(given) -> None:
    results = averaged(compare, given).rename_axis("CRPS at new tasks")
    results.loc["geometric mean"] = results.filter(like="over ").apply(geometric_mean)
    print_table(results)
    print_table(averaged(at_known_tasks, given).rename_axis("At known tasks"))
