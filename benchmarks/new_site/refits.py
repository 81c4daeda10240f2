"""Adapting, against peers that are fitted again with the same few labels and a task column."""

import numpy as np
import pandas as pd

from benchmarks.folds import loss
from benchmarks.new_site.labels import print_by_count, trials
from benchmarks.new_site.sites import Fitted, Rows, run, timed
from benchmarks.peers import pooled_peers

PEERS = ("LightGBM", "logistic")


def refit_once(fitted: Fitted, few: Rows, rest: Rows) -> dict[str, float]:
    X, y = pd.concat([fitted.fold.X, few.X, rest.X]), pd.concat([fitted.fold.y, few.y])
    # One-hot, since LightGBM's own handling of categories ignores one with so few rows.
    inputs = np.hstack([fitted.inputs(X), pd.get_dummies(X["task"], dtype=float)])
    figures = {"Tutelage": loss(fitted.model.adapt(*few), *rest)}
    for name in PEERS:
        peer, seconds = timed(pooled_peers()[name].fit, inputs[: len(y)], y)
        figures |= {name: loss(peer, inputs[len(y) :], rest.y), f"{name} refit, s": seconds}
    return figures


def comparison(fits: list[Fitted], seed: int, count: int) -> dict[str, float]:
    mean = pd.DataFrame(refit_once(*trial) for trial in trials(fits, seed, count)).mean()
    return {**mean, "over best peer": mean["Tutelage"] / mean[list(PEERS)].min()}


def report(given) -> None:
    print("### A few labels, beside refitted peers\n\nLog loss, on the same draws of rows.\n")
    print_by_count(comparison, given)


if __name__ == "__main__":
    run(report)
