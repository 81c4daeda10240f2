"""What a kind of outcome does: it reads labels, chooses a likelihood, and scales the answers.

Nothing in the models asks which kind it has.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from decimal import Decimal
from math import isinf
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from tutelage._words import listed, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.rows import Observations


@dataclass(frozen=True)
class LabelledRows:
    """What an outcome may learn its scale from."""

    inputs: Array
    tasks: Indices
    labels: Array
    weights: Array
    log_exposures: Array


class Outcome(ABC):
    """What is expected of a row is proportional to exp(offset).

    A row's offset is its log exposure plus `log_rate`. Methods that take a mixture answer for an
    offset of zero.
    """

    likelihoods: ClassVar[tuple[type, ...]]  # that a member may have; the first is the kernel's
    takes_exposure: ClassVar[bool] = False
    is_categorical: ClassVar[bool] = False  # whether a label is one of a few

    log_rate: float
    exposure_slope: float  # the latent value gains this much for each unit of the offset

    @classmethod
    @abstractmethod
    def of(cls, cells: pd.Series, weights: Array) -> tuple["Outcome", Array]:
        """The outcome as far as the labels alone say, and those as `read` would give them."""

    def learned(self, rows: LabelledRows) -> Self:
        """With whatever must be learned from the features too."""
        return self

    @abstractmethod
    def read(self, y: Any, rows: pd.Index) -> Array:
        """A number for each label, as a model keeps it."""

    @abstractmethod
    def allows(self, labels: Array) -> bool:
        """Whether `read` could have given these."""

    @property
    def latents(self) -> int:
        return 1

    @property
    def likelihood(self) -> Likelihood:
        chosen: Likelihood = self.likelihoods[0]()
        return chosen

    @abstractmethod
    def targets(self, labels: Array, offsets: Array) -> Array:
        """The labels as the likelihood takes them."""

    def observations(self, labels: Array, offsets: Array, weights: Array) -> Observations:
        return Observations(self.targets(labels, offsets), weights, self.exposure_slope * offsets)

    @abstractmethod
    def expectation(self, mixture: PredictiveMixture) -> Array:
        """Of shape (rows, outputs): each class's probability, or one column of means."""

    @abstractmethod
    def interval(self, mixture: PredictiveMixture, coverage: float) -> Array:
        """For the expectation itself, of shape (rows, outputs, 2)."""

    def outputs(self, label: Any, rows: pd.Index) -> Indices:
        """For each row, which output the `label` of a question names."""
        require(label is None, "label chooses a class, and a regressor has none. Leave it out.")
        return np.zeros(len(rows), dtype=np.intp)

    def explained(self, mixture: PredictiveMixture) -> Array:
        """Each output, on the scale that explanations add up on."""
        return self.expectation(mixture)

    def compared(self, mixture: PredictiveMixture) -> Array:
        """What a task's effect is a difference in, of shape (rows, latents)."""
        return self.explained(mixture)

    @abstractmethod
    def information(self, mixture: PredictiveMixture) -> Array:
        """The precision with which one label measures what is `compared`."""

    @property
    @abstractmethod
    def unit(self) -> str:
        """What `compared` is measured in."""

    def effect_index(self, tasks: pd.Index) -> pd.Index:
        """A label for each task and latent."""
        return tasks


def as_labels(y: Any, rows: int) -> NDArray[Any]:
    """Whatever is given as y, as an array with one entry for each row."""
    require(y is not None, "The model requires y to be passed, but the target y is None.")
    labels: NDArray[Any] = np.asarray(y)
    # In a list of words a NaN would turn into "nan"; text of variable width cannot be saved.
    if labels.dtype.kind == "T" or (isinstance(y, list | tuple) and labels.dtype.kind == "U"):
        labels = np.array(y, dtype=object)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    require(len(labels) == rows, f"X has {rows} rows, but y has {len(labels)} labels.")
    require(labels.dtype.kind != "c", "Complex data not supported: y holds some.")
    return labels


def read_labels(y: Any, rows: pd.Index) -> NDArray[Any]:
    """One label for each of the rows, none of them missing."""
    labels = as_labels(y, len(rows))
    codes, given = pd.factorize(labels)
    missing = np.array([*(_is_blank(value) for value in given), True])[codes]
    if missing.any():
        raise ValueError(
            f"The label is missing (blank, NaN or infinity) in {missing.sum()} of {len(rows)} "
            f"rows: {listed(rows[missing].tolist())}. Drop those rows, or label them."
        )
    return labels


def label_cells(y: Any, rows: pd.Index) -> pd.Series:
    """The labels as a column, by whose name and rows an error can point at one.

    An ordered categorical keeps its order.
    """
    cells = pd.Series(as_labels(y, len(rows)), rows, name=getattr(y, "name", None) or "y")
    dtype = getattr(y, "dtypes", getattr(y, "dtype", None))
    dtype = dtype.iloc[0] if isinstance(dtype, pd.Series) else dtype  # of a frame's one column
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    return cells.astype(dtype) if is_ordered else cells


def _is_blank(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return isinstance(label, float | np.floating | Decimal) and isinf(label)
