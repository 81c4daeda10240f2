"""Predicting after very many labels, and a long lesson.

It uses released names only, so it also runs with an earlier release on the path.
"""

from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.folds import loss
from benchmarks.one_site.generated import World

LABELS, LESSON, POOL, TESTED = 20_000, 200, 2_000, 1_000


@threadpool_limits.wrap(1)
def main() -> None:
    rng, world = np.random.default_rng(0), World(slopes=0.5, columns=10)
    sources, site = world.draw(20, 200, rng), world.draw(1, LABELS + TESTED, rng, first=20)
    model, y = world.model(0).fit(sources.X, sources.y), pd.Series(site.y)

    start = process_time()
    score = loss(model.adapt(site.X[:LABELS], y[:LABELS]), site.X[LABELS:], y[LABELS:])
    print(f"After {LABELS:,} labels: {process_time() - start:.1f} s, log loss {score:.4f}.")

    start = process_time()
    lesson = model.lesson(site.X[:POOL], y[:POOL], LESSON)
    print(f"A lesson of {LESSON} rows: {process_time() - start:.1f} s, loss {lesson.loss:.4f}.")


if __name__ == "__main__":
    main()
