"""What a few random labels from a new task buy on its other rows, and what they cost in time."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.folds import geometric_mean, loss, print_table
from benchmarks.new_site.sites import Fitted, Rows, by_set, new_sites, run, timed

COUNTS = (5, 20, 100)
DRAWS = 3


def trials(fits: list[Fitted], seed: int, count: int) -> Iterator[tuple[Fitted, Rows, Rows]]:
    """Each new task, several times, as its labelled rows and the rest."""
    rng = np.random.default_rng([seed, count])
    for fitted, site in new_sites(fits, count):
        for _ in range(DRAWS):
            yield fitted, *site.split(count, rng)


def adapt_once(fitted: Fitted, few: Rows, rest: Rows) -> dict[str, float]:
    adapted, adapting = timed(fitted.model.adapt, *few)
    after, predicting = timed(loss, adapted, *rest)
    return {
        "unadapted": loss(fitted.model, *rest),
        "adapted": after,
        "adapting": adapting,
        "predicting": predicting,
        "fitting": fitted.seconds,
    }


def adaptation(fits: list[Fitted], seed: int, count: int) -> dict:
    results = pd.DataFrame(adapt_once(*trial) for trial in trials(fits, seed, count))
    mean = results.mean()
    return {
        "tasks": str(len(results) // DRAWS),
        "unadapted": mean.unadapted,
        "adapted": mean.adapted,
        "adapted over unadapted": mean.adapted / mean.unadapted,
        "adapt, ms": 1000 * mean.adapting,
        "adapt over refit": mean.adapting / mean.fitting,
        "adapt and predict over refit": (mean.adapting + mean.predicting) / mean.fitting,
    }


def print_by_count(measure, given) -> None:
    for count in COUNTS:
        table = by_set(measure, given, count).rename_axis(f"{count} labels")
        table.loc["geometric mean"] = table.filter(like="over ").apply(geometric_mean)
        print_table(table)


def report(given) -> None:
    print(
        f"### A few labels\n\nLog loss on a task's other rows, over {DRAWS} draws. The target for "
        "20 labels is a ratio of at most 0.85 as a geometric mean, and 1.02 on any set. Adapting "
        "should take under 0.1 of a refit, whose time is taken as that of the fold's own fit.\n"
    )
    print_by_count(adaptation, given)


if __name__ == "__main__":
    run(report)
