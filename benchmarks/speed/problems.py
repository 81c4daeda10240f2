"""The data to time on. A problem is a small recipe, which the measuring process carries out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

CLUSTERS = 5
RELEVANT_FEATURES = 10
WAVES = 30


@dataclass(frozen=True)
class Landmine:
    """Random rows to train on, and the rest to test on, so that every task is known."""

    folder: Path
    rows: int

    def load(self):
        table = pd.read_csv(self.folder / "landmine.csv.gz").sample(frac=1, random_state=0)
        X, y = table.drop(columns="label"), table["label"].to_numpy()
        return (X[: self.rows], y[: self.rows]), (X[self.rows :], y[self.rows :])


@dataclass(frozen=True)
class Clustered:
    """Tasks in five clusters, and new tasks from the same clusters to test on.

    A cluster has its own centre, and its own variation on a smooth labelling rule that all share.
    The clusters overlap, so a batch of rows tells them apart far better than one row does. Each
    task has a small shift and an intercept of its own. Only the first ten features matter.
    """

    tasks: int
    rows: int = 1000
    features: int = 10
    classes: int = 2
    new_tasks: int = 100

    def load(self):
        new = range(self.tasks, self.tasks + self.new_tasks)
        return self.draw(range(self.tasks)), self.draw(new)

    def draw(self, ids):
        """The rows of the tasks with these numbers, as (X, y)."""
        rng = np.random.default_rng(0)
        frequencies = rng.normal(0, 0.3, (RELEVANT_FEATURES, WAVES))
        phases = rng.uniform(0, 2 * np.pi, WAVES)
        shared, *own = rng.normal(0, 2 / np.sqrt(WAVES), (1 + CLUSTERS, WAVES, self.classes))
        centres = rng.normal(0, 0.5, (CLUSTERS, self.features))

        inputs = np.empty((len(ids), self.rows, self.features))
        labels = np.empty((len(ids), self.rows), dtype=int)
        for task, x, y in zip(ids, inputs, labels, strict=True):
            rng, cluster = np.random.default_rng([1, task]), task % CLUSTERS
            x[:] = rng.normal(rng.normal(centres[cluster], 0.1), 1, x.shape)
            waves = np.cos(x[:, :RELEVANT_FEATURES] @ frequencies + phases)
            logits = waves @ (shared + own[cluster]) + rng.normal(0, 0.2, self.classes)
            y[:] = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
        X = pd.DataFrame(inputs.reshape(-1, self.features), copy=False).add_prefix("x")
        X.insert(0, "task", np.repeat(ids, self.rows))
        return X, labels.ravel()
