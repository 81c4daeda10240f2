"""The data of an evaluation once it has been checked: what is predicted, and from which rows."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage.gp.arrays import Array, Indices

Kind = Literal["classes", "number", "count"]


@dataclass(frozen=True)
class Outcome:
    """What is predicted. Only classes have the last three fields."""

    kind: Kind
    classes: tuple[Any, ...] = ()
    positive: int | None = None  # a position in `classes`
    values: NDArray[Any] | None = None  # the classes in y's own dtype

    def decode(self, targets: NDArray[Any]) -> NDArray[Any]:
        """Targets as y had them."""
        return targets if self.values is None else self.values[targets]

    def can_learn(self, targets: NDArray[Any]) -> bool:
        """Whether these outcomes vary enough to fit anything to."""
        return bool(targets.any() if self.kind == "count" else np.ptp(targets) > 0)


@dataclass(frozen=True)
class Rows:
    """Some rows of X, and all that goes with them."""

    frame: pd.DataFrame
    positions: Indices  # in X
    tasks: Indices
    targets: NDArray[Any]  # class numbers, or the outcomes themselves
    weights: Array
    exposure: Array  # ones, unless counts have an exposure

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

    @property
    def weighting(self) -> dict[str, Array]:
        """The argument of `fit` that passes the weights on, unless they are all one."""
        return {} if (self.weights == 1).all() else {"sample_weight": self.weights}


class Split(NamedTuple):
    """All that a method is given of one fold."""

    train: Rows
    labelled: Rows  # the few rows of each held-out task whose labels are given
    test: Rows  # with no targets, so that no method can read them
