"""Toy II, whose tasks have like inputs and unlike labels, so that only labels can help."""

import pandas as pd

from benchmarks.folds import TRAINING_ROWS, loss, print_table
from benchmarks.new_site.labels import COUNTS, trials
from benchmarks.new_site.sites import fit_folds, run
from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_two


def report(given) -> None:
    print(
        f"### Toy II\n\nLog loss. The model that is told the task has learned {TRAINING_ROWS} "
        "other rows of every task. The target for 20 labels is to close at least 0.5 of the gap.\n"
    )
    X, y = make_toy_two(random_state=given.seed)
    fits = fit_folds(X.assign(label=y), given.seed)
    others = make_toy_two(rows_per_task=TRAINING_ROWS, random_state=given.seed + 1)
    told = MetaGPClassifier(task="task", reading="batch", random_state=given.seed).fit(*others)
    means = {
        count: pd.DataFrame(
            {
                "unadapted": loss(fitted.model, *rest),
                "adapted": loss(fitted.model.adapt(*few), *rest),
                "told": loss(told, *rest),
            }
            for fitted, few, rest in trials(fits, given.seed, count)
        ).mean()
        for count in COUNTS
    }
    table = pd.DataFrame(means).T.rename_axis("labels")
    table["gap closed"] = (table.unadapted - table.adapted) / (table.unadapted - table.told)
    print_table(table)


if __name__ == "__main__":
    run(report)
