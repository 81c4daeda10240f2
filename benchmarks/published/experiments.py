"""The paper's experiments, and how one repeat of each draws its rows."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.folds import read_table
from tutelage.datasets import make_toy_one, make_toy_two

TARGET_ROWS = 700  # at most, from each target task; every landmine field has fewer


@dataclass(frozen=True)
class Data:
    """A table, its kernel, and the tasks in use, in the clusters from which sources are drawn."""

    title: str
    name: str
    kernel: str
    clusters: tuple[tuple[object, ...], ...]


TOY_ONE = Data("Toy I", "toy_one", "ard", ((1, 2, 3), (4, 5, 6)))
TOY_TWO = Data("Toy II", "toy_two", "ard", ((1, 2), (3, 4)))
LETTERS = ("c/e", "g/y", "m/n", "a/g", "i/j", "a/o", "f/t", "h/n")
CHARACTERS = Data("Characters", "characters", "rbf", (LETTERS,))
ARRHYTHMIA = Data("Arrhythmia", "arrhythmia_fft", "ard", ((106, 200, 203, 217, 221, 223, 233),))
LANDMINE = Data("Landmine", "landmine", "ard", (tuple(range(1, 11)), tuple(range(16, 25))))


@dataclass(frozen=True)
class Experiment:
    """With `sources` None, every task is a source, and its other rows come back as a new task."""

    data: Data
    sources: int | None
    sizes: tuple[int, ...]  # rows from each source
    precision_figure: str | None
    auc_figure: str | None = None
    by_class: bool = False  # each source's rows keep its share of positives, and at least one
    every_choice: bool = False  # a repeat for each choice of sources, in place of random choices

    @property
    def name(self) -> str:
        return f"{self.data.name}-{self.sources or 'all'}" + "-by-class" * self.by_class

    @property
    def title(self) -> str:
        return f"{self.data.title}, {self.sources or 'all'} sources"

    @property
    def figures(self) -> dict[str, str]:
        """The paper's figure for each score that it plots."""
        figures = {"binormal": self.precision_figure, "auc": self.auc_figure}
        return {score: figure for score, figure in figures.items() if figure}

    @property
    def choices(self) -> list[tuple[str, ...]]:
        return list(combinations(np.concatenate(self.data.clusters).astype(str), self.sources))


KNOWN_CHARACTERS = Experiment(CHARACTERS, None, (20, 40, 60), "6a")
EXPERIMENTS = (
    Experiment(TOY_ONE, None, (10, 30, 50), "3a"),
    Experiment(TOY_TWO, None, (10, 30, 50), "5a"),
    KNOWN_CHARACTERS,
    Experiment(ARRHYTHMIA, None, (20, 40, 60), "7a"),
    Experiment(TOY_ONE, 4, (100,), "8b"),
    Experiment(CHARACTERS, 4, (60,), None),
    Experiment(ARRHYTHMIA, 4, (100,), "13a", every_choice=True),
    Experiment(ARRHYTHMIA, 5, (100,), "13b", every_choice=True),
    Experiment(LANDMINE, 2, (100,), "10a", "14a"),
    Experiment(LANDMINE, 2, (100,), "10a", "14a", by_class=True),
    Experiment(LANDMINE, 8, (20, 100), "12a", "14c"),
    Experiment(LANDMINE, 8, (20, 100), "12a", "14c", by_class=True),
)
SETS = tuple(dict.fromkeys(experiment.data.name for experiment in EXPERIMENTS))


def draw(
    experiment: Experiment, size: int, repeat: int, folder: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The source rows and the target rows of one repeat, which are the same for every model."""
    table = _table(experiment.data, repeat, folder)
    rng = np.random.default_rng(repeat)
    clusters = [np.array(tasks, dtype=str) for tasks in experiment.data.clusters]
    if experiment.sources is None:
        sources = table["task"].unique()
    elif experiment.every_choice:
        sources = experiment.choices[repeat]
    else:
        each = experiment.sources // len(clusters)
        sources = np.concatenate([rng.choice(tasks, each, replace=False) for tasks in clusters])
    while True:  # A few random rows of landmine may hold no mine.
        rows = table.sample(frac=1, random_state=rng)
        offered = rows[rows["task"].isin(sources)]
        train = (
            _by_class(offered, size) if experiment.by_class else offered.groupby("task").head(size)
        )
        if train["label"].nunique() == 2:
            break
    rest = rows[~rows["task"].isin(sources)] if experiment.sources else rows.drop(train.index)
    return train, rest.groupby("task").head(TARGET_ROWS)


def _by_class(rows: pd.DataFrame, size: int) -> pd.DataFrame:
    positives = (size * rows.groupby("task")["label"].transform("mean")).round().clip(lower=1)
    wanted = positives.where(rows["label"] == 1, size - positives)
    return rows[rows.groupby(["task", "label"]).cumcount() < wanted]


def _table(data: Data, repeat: int, folder: Path) -> pd.DataFrame:
    if make := {TOY_ONE: make_toy_one, TOY_TWO: make_toy_two}.get(data):
        X, y = make(random_state=repeat)
        return X.join(y).astype({"task": str})
    return _read(data, folder)


@cache
def _read(data: Data, folder: Path) -> pd.DataFrame:
    table = read_table(folder, data.name)
    return table[table["task"].isin(np.concatenate(data.clusters).astype(str))]
