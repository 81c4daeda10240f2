"""The cost of reading and encoding, apart from any model: `python -m benchmarks.reading`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import numpy as np
import pandas as pd

from tutelage.io.reading import read_table
from tutelage.io.training_set import Roles
from tutelage.outcomes.classes import Classes
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.training import read_training

ROWS = 300


def mixed_table(columns: int) -> pd.DataFrame:
    """Half numbers; the rest text, categories, booleans and dates."""
    rng = np.random.default_rng(0)
    kinds = [
        *[lambda: rng.normal(size=ROWS)] * 4,
        lambda: rng.integers(0, 90, ROWS),
        *[lambda: rng.choice(["east", "west"], ROWS)] * 2,
        lambda: pd.Categorical(rng.choice(["low", "high"], ROWS)),
        lambda: rng.random(ROWS) < 0.5,
        lambda: np.datetime64("2024-01-01") + rng.integers(0, 900, ROWS),
    ]
    features = {f"x{j}": kinds[j % len(kinds)]() for j in range(columns)}
    return pd.DataFrame({"site": rng.choice(list("abcde"), ROWS), **features})


def milliseconds(work: Callable[[], object], calls: int = 1) -> float:
    """CPU time of one call, at the best of three rounds."""
    return 1e3 * min(repeat(work, timer=time.process_time, repeat=3, number=calls)) / calls


def encode(table: TableEncoder, X: pd.DataFrame) -> None:
    table.encoder(table.schema.read(table.schema.align(X, "the model"), warn=True))


def read_file(path: Path) -> None:
    Roles("site", "y").training_set([read_table(path)])


def measure(columns: int, path: Path) -> dict[str, float]:
    X, y = mixed_table(columns), np.arange(ROWS) % 2
    X.assign(y=y).to_csv(path, index=False)
    table = read_training(Classes, X, y, "site").table
    return {
        "encode one row": milliseconds(partial(encode, table, X.iloc[[0]]), 10_000 // columns),
        "encode all rows": milliseconds(partial(encode, table, X)),
        "learn the encoding": milliseconds(partial(read_training, Classes, X, y, "site")),
        "read and type a CSV file": milliseconds(partial(read_file, path)),
        "pandas.read_csv of that file": milliseconds(partial(pd.read_csv, path)),
    }


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        times = {f"{n:,} columns": measure(n, Path(folder, "table.csv")) for n in (20, 2_000)}
    print(f"Milliseconds, for {ROWS} rows:\n{pd.DataFrame(times).round(2)}")
