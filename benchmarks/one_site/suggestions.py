"""What ten suggested rows buy, against random ones and the most doubtful."""

import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd

from benchmarks.folds import geometric_mean, loss, print_table
from benchmarks.one_site.generated import World
from benchmarks.one_site.options import first_fold, milliseconds, run

SIZE, DRAWS, MOST_TASKS, FEWEST_ROWS = 10, 3, 10, 60
LARGE_POOL = 100_000


def score(model, X: pd.DataFrame, y: pd.Series) -> float:
    """Log loss, or the root mean squared error."""
    if hasattr(model, "classes_"):
        return loss(model, X, y)
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def doubts(model, X: pd.DataFrame) -> np.ndarray:
    if hasattr(model, "classes_"):
        return 1 - model.predict_proba(X).max(axis=1)
    return np.diff(model.predict_interval(X))[:, 0]


def one_task(model, X: pd.DataFrame, y: pd.Series, rng: np.random.Generator) -> dict[str, float]:
    """Rows are chosen from one half of the task, and the other half is scored."""
    pool, rest = np.array_split(rng.permutation(len(X)), 2)

    def after(chosen: np.ndarray) -> float:
        adapted = model.adapt(X.iloc[pool[chosen]], y.iloc[pool[chosen]])
        return score(adapted, X.iloc[rest], y.iloc[rest])

    orders = [rng.permutation(len(pool)) for _ in range(DRAWS)]
    return {
        "suggested": after(model.suggest(X.iloc[pool], SIZE)),
        "random": np.mean([after(order[:SIZE]) for order in orders]),
        "most doubtful": after(np.argsort(-doubts(model, X.iloc[pool]), kind="stable")[:SIZE]),
        "twice as many random": np.mean([after(order[: 2 * SIZE]) for order in orders]),
    }


def one_table(model, fold, seed: int) -> pd.Series:
    rng = np.random.default_rng(seed)
    tasks = islice(((X, y) for X, y in fold.test_tasks() if len(y) >= FEWEST_ROWS), MOST_TASKS)
    mean = pd.DataFrame(one_task(model, X, y, rng) for X, y in tasks).mean()
    return (mean["suggested"] / mean.drop("suggested")).add_prefix("over ")


def large_pool(seed: int) -> None:
    rng, world = np.random.default_rng(seed), World(slopes=0.5, columns=20)
    sources, pool = world.draw(20, 150, rng), world.draw(1, LARGE_POOL, rng, first=20).X
    model = world.model(seed).fit(sources.X, sources.y)
    tracemalloc.start()
    seconds = milliseconds(model.suggest, pool, 2 * SIZE) / 1000
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(f"From {LARGE_POOL:,} rows of 20 columns: {seconds:.1f} s and {peak:.0f} MiB.\n")


def report(given) -> None:
    print(
        f"### Which rows to label\n\nThe loss after {SIZE} suggested rows, over that after others. "
        f"Up to {MOST_TASKS} held-out tasks of one fold; random rows are drawn {DRAWS} times.\n"
    )
    figures = {
        name: one_table(*first_fold(given.data, name, given.seed), given.seed)
        for name in given.sets
    }
    table = pd.DataFrame(figures).T
    table.loc["geometric mean"] = table.apply(geometric_mean)
    print_table(table)
    large_pool(given.seed)


if __name__ == "__main__":
    run(report)
