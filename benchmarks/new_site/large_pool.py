"""A lesson from a pool far too large for a pool-by-pool matrix."""

import tracemalloc

import pandas as pd

from benchmarks.folds import TRAINING_ROWS, print_table
from benchmarks.new_site.lessons import SIZE
from benchmarks.new_site.sites import Rows, run, timed
from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_one

POOLS = (10_000, 100_000)
MIB = 2**20


def teach_from(model: MetaGPClassifier, rows: int, seed: int) -> dict:
    X, y = make_toy_one(rows_per_task=rows, random_state=seed)
    # The last task's rows, backwards, so that no label of the index is also a position.
    pool = Rows(X.assign(task="new"), y).take(slice(None, -rows - 1, -1))
    tracemalloc.start()
    lesson, seconds = timed(lambda: model.lesson(*pool, size=SIZE))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {
        "seconds": seconds,
        "most allocated, MiB": f"{peak / MIB:,.0f}",
        "a pool-by-pool matrix, MiB": f"{8 * rows**2 / MIB:,.0f}",
        "distinct rows": len(set(lesson.indices)),
        "indices are positions": pool.take(lesson.indices).X.equals(lesson.examples[0]),
    }


def report(given) -> None:
    print(f"### A large pool\n\nA lesson of {SIZE} rows from one new task of Toy I.\n")
    sources = make_toy_one(rows_per_task=TRAINING_ROWS, random_state=given.seed)
    model = MetaGPClassifier(task="task", random_state=given.seed).fit(*sources)
    figures = {f"{rows:,}": teach_from(model, rows, given.seed + 1) for rows in POOLS}
    print_table(pd.DataFrame.from_dict(figures, orient="index").rename_axis("pool"), digits=1)


if __name__ == "__main__":
    run(report)
