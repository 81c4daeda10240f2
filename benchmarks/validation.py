"""Where `evaluate` spends its time. Times are CPU seconds on one thread."""

import argparse
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.folds import print_table
from tutelage import MetaGPClassifier, evaluate
from tutelage.evaluation import held_out

PARTS = {
    "our fits": (MetaGPClassifier, "fit"),  # the model's, and the pooled GP's
    "peers": (held_out, "_by_peers"),
    "statistics": (held_out, "score_rows"),
}


def thirty_classes() -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(30, size=3000)
    X = pd.DataFrame(rng.normal(0, 1.5, (30, 10))[y] + rng.normal(size=(3000, 10)))
    return X.add_prefix("x").assign(task=rng.integers(10, size=3000)), y


def measure(X: pd.DataFrame, y) -> dict[str, float]:
    spent = Counter()

    def timed(part, function):
        def run(*arguments, **options):
            start = time.process_time()
            result = function(*arguments, **options)
            spent[part] += time.process_time() - start
            return result

        return run

    with ExitStack() as patches, threadpool_limits(1):
        for part, (owner, name) in PARTS.items():
            patches.enter_context(patch.object(owner, name, timed(part, getattr(owner, name))))
        timed("whole", evaluate)(MetaGPClassifier(task="task", random_state=0), X, y)
    return {
        **spent,
        "whole / our fits": spent["whole"] / spent["our fits"],
        "statistics / the rest": spent["statistics"] / (spent["whole"] - spent["statistics"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="CSV files with a task and a label")
    tables = {"30 classes": thirty_classes()}
    for path in parser.parse_args().files:
        X = pd.read_csv(path)
        tables[path.name.split(".")[0]] = X.drop(columns="label"), X["label"]
    print_table(pd.DataFrame({name: measure(*table) for name, table in tables.items()}).T)


if __name__ == "__main__":
    main()
