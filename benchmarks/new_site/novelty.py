"""How often a held-out task is flagged as novel: as it is, and once it has been shifted."""

import numpy as np
import pandas as pd

from benchmarks.folds import print_table
from benchmarks.new_site.sites import Fitted, by_set, run

DEVIATIONS = (1, 3, 10)
SMALL_BATCH = 10
BATCHES_PER_TASK = 5


def small_batches(X: pd.DataFrame) -> pd.DataFrame:
    """The first few full batches of each task, each under an id of its own."""
    tasks = X.groupby("task")["task"]
    batch = tasks.cumcount() // SMALL_BATCH
    kept = batch < np.minimum(tasks.transform("size") // SMALL_BATCH, BATCHES_PER_TASK)
    return X.assign(task=X["task"] + ", batch " + batch.astype(str))[kept]


def flags(fitted: Fitted, X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    spread = fitted.fold.X.select_dtypes("number").std()
    varying = spread[spread > 0]
    tasks, names = pd.factorize(X["task"])
    drawn = rng.integers(len(varying), size=len(names))
    one_column = np.eye(len(varying))[drawn[tasks]]
    shifts = {f"shifted by {size}": size for size in DEVIATIONS}
    shifts[f"one column by {max(DEVIATIONS)}"] = max(DEVIATIONS) * one_column

    plain = fitted.model.diagnose(X)
    table = {"calibrated": plain["calibrated"], "as it is": plain["novel"]}
    for name, size in shifts.items():
        moved = X.assign(**(X[varying.index] + size * varying.to_numpy()))
        table[name] = fitted.model.diagnose(moved)["novel"]
    return pd.DataFrame(table)


def rates(fits: list[Fitted], seed: int, batches_of) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    table = pd.concat(flags(fitted, batches_of(fitted.fold.X_test), rng) for fitted in fits)
    return {"batches": len(table), **table.mean()}


def report(given) -> None:
    print(
        "### Novelty\n\nThe share of batches flagged. A shift adds so many of the training rows' "
        "standard deviations to every number column, or to one drawn at random. The targets, for "
        "whole tasks, are at most 0.12 as they are and at least 0.99 when shifted by 10.\n"
    )
    for title, batches_of in (
        ("whole tasks", pd.DataFrame),
        (f"{SMALL_BATCH} rows", small_batches),
    ):
        table = by_set(rates, given, batches_of).rename_axis(title)
        batches = table.pop("batches")
        table.loc["all"], batches["all"] = batches @ table / batches.sum(), batches.sum()
        print_table(table.assign(batches=batches.astype(str)))


if __name__ == "__main__":
    run(report)
