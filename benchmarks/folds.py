"""The protocol that the quality benchmarks share: whole tasks held out, with capped rows."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FOLDS = 4
TRAINING_ROWS = 200
TEST_ROWS = 600
FLOOR = 1e-4
SEEDS = 3


@dataclass(frozen=True)
class Fold:
    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series

    def test_tasks(self) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        for _, rows in self.X_test.groupby("task"):
            yield rows, self.y_test[rows.index]


def parser(description: str | None, sets: tuple[str, ...]) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="folder of tables with task and label columns")
    options.add_argument("--sets", nargs="+", default=sets, help="which tables")
    options.add_argument("--seed", type=int, default=0, help="for the folds and the rows")
    return options


def comparison(description: str | None, sets: tuple[str, ...]) -> argparse.ArgumentParser:
    """The options of a benchmark against peers. Its figures are means over `seeds_of` them."""
    options = parser(description, sets)
    options.add_argument("--seeds", type=int, default=SEEDS, help="how many, from --seed")
    options.add_argument("--cache", help="a folder that keeps the peers' results")
    return options


def seeds_of(given: argparse.Namespace) -> range:
    return range(given.seed, given.seed + given.seeds)


def over_seeds(given: argparse.Namespace, measure: Callable):
    """The mean of what it measures with each seed."""
    return sum(map(measure, seeds_of(given))) / given.seeds


def arguments(description: str | None, sets: tuple[str, ...]) -> argparse.Namespace:
    return parser(description, sets).parse_args()


def read_table(folder: Path, name: str) -> pd.DataFrame:
    """A name that ends in `_cut` is a table of numbers, labelled by "above the median"."""
    (path,) = folder.glob(f"{name.removesuffix('_cut')}.csv*")
    table = pd.read_csv(path, dtype={"task": str})
    if name.endswith("_cut"):
        table["label"] = table["label"] > table["label"].median()
    return table


def folds(table: pd.DataFrame, seed: int = 0) -> Iterator[Fold]:
    rng = np.random.default_rng(seed)
    shuffled = table.iloc[rng.permutation(len(table))]
    for held_out in np.array_split(rng.permutation(sorted(table["task"].unique())), FOLDS):
        is_test = shuffled["task"].isin(held_out)
        train = shuffled[~is_test].groupby("task").head(TRAINING_ROWS)
        test = shuffled[is_test].groupby("task").head(TEST_ROWS)
        yield Fold(
            train.drop(columns="label"), train["label"], test.drop(columns="label"), test["label"]
        )


def row_losses(probabilities: np.ndarray, classes: np.ndarray, y: pd.Series) -> pd.Series:
    """Each row's log loss; a class that the model never saw has the floor for its probability."""
    of_truth = (probabilities * (y.to_numpy()[:, None] == classes)).sum(axis=1)
    return pd.Series(-np.log(np.maximum(of_truth, FLOOR)), y.index)


def loss(model, X, y: pd.Series) -> float:
    return float(row_losses(model.predict_proba(X), model.classes_, y).mean())


def task_losses(model, X, fold: Fold) -> pd.Series:
    """Log loss on each held-out task, where X is the fold's test rows as the model wants them."""
    losses = row_losses(model.predict_proba(X), model.classes_, fold.y_test)
    return losses.groupby(fold.X_test["task"]).mean()


def geometric_mean(values) -> float:
    return float(np.exp(np.mean(np.log(values))))


def print_table(table: pd.DataFrame, digits: int = 3) -> None:
    """A Markdown table, as the manual holds it."""
    cells = table.map(lambda v: f"{v:.{digits}f}" if isinstance(v, float) else str(v))
    rows = [[table.index.name or "", *table.columns], ["---"] * (table.shape[1] + 1)]
    rows += [[name, *row] for name, row in cells.replace("nan", "").iterrows()]
    print(
        "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows), end="\n\n", flush=True
    )
