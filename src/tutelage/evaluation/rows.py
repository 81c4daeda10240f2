"""The data of an evaluation once it has been checked: its rows, and one fold's share of them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage.evaluation.statistics.groups import Groups
from tutelage.gp.arrays import Array, Indices


@dataclass(frozen=True)
class Rows:
    """Some rows of X, and all that goes with them."""

    frame: pd.DataFrame
    positions: Indices  # in X
    tasks: Indices
    targets: NDArray[Any]  # as the outcome encodes them
    weights: Array
    exposure: Array  # ones, unless the model has an exposure

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Indices) -> "Rows":
        return Rows(
            self.frame.iloc[rows],
            self.positions[rows],
            self.tasks[rows],
            self.targets[rows],
            self.weights[rows],
            self.exposure[rows],
        )

    def unlabelled(self) -> "Rows":
        return replace(self, targets=self.targets[:0])

    def by_task(self) -> Groups:
        return Groups(self.tasks, self.weights)

    @property
    def weighting(self) -> dict[str, Array]:
        """The argument of `fit` that passes the weights on, unless they are all one."""
        return {} if (self.weights == 1).all() else {"sample_weight": self.weights}


class Split(NamedTuple):
    """All that a method is given of one fold."""

    train: Rows
    labelled: Rows  # the few rows of each held-out task whose labels are given
    test: Rows  # with no targets, so that no method can read them

    @property
    def test_tasks(self) -> Indices:
        """Each test row's task, as a position among those of the labelled rows."""
        return np.searchsorted(np.unique(self.labelled.tasks), self.test.tasks)
