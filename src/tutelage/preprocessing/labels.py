"""Class labels of any type, as positions among the sorted classes."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from math import isinf
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import column_or_1d

from tutelage import _limits as limits
from tutelage._words import listed
from tutelage.gp.arrays import Array, Indices, require
from tutelage.gp.likelihoods.probit import Probit
from tutelage.gp.likelihoods.softmax import Softmax
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.parsing.text import match

# Fractional labels, such as half-star ratings, are classes only when they are few and recur.
MOST_FRACTIONAL_CLASSES = 10


@dataclass(frozen=True)
class Classes:
    likelihood_type: ClassVar[type | tuple[type, ...]] = Probit, Softmax

    values: NDArray[Any]

    def __post_init__(self) -> None:
        distinct = self.values.ndim == 1 and pd.Index(self.values, dtype=object).is_unique
        require(
            distinct and len(self.values) > 1, "the classes are not two or more distinct values"
        )

    @classmethod
    def learn(cls, labels: NDArray[Any]) -> "Classes":
        values = _sorted(np.asarray(pd.factorize(labels)[1]).astype(labels.dtype))
        if any(isinstance(value, float | np.floating | Decimal) and value % 1 for value in values):
            require(
                len(values) <= min(MOST_FRACTIONAL_CLASSES, len(labels) / 2),
                f"Unknown label type: continuous. The labels take {len(values)} values, such as "
                f"{listed(values[:3].tolist())}. Use MetaGPRegressor, or cut them into classes.",
            )
        require(
            len(values) > 1,
            f"The labels hold one class only, {listed(values.tolist())}. Give rows of two or more.",
        )
        limits.require_at_most(len(values), limits.CLASSES, "classes", "Merge the rare ones.")
        return cls(values)

    @property
    def latents(self) -> int:
        """One latent function for each class against the rest, but two classes need only one."""
        return 1 if len(self.values) == 2 else len(self.values)

    def read(self, y: Any, rows: pd.Index) -> Array:
        return self.encode(read_labels(y, rows)).astype(float)

    def expectation(self, mixture: PredictiveMixture) -> Array:
        """Each class's probability, of shape (rows, classes)."""
        return mixture.expectation()

    def allows(self, encoded: Array) -> bool:
        return bool(np.isin(encoded, np.arange(len(self.values))).all())

    def encode(self, labels: NDArray[Any], *, strict: bool = True) -> Indices:
        """Each label's position. Unless `strict`, some labels may be unknown, and get −1."""
        positions = self._find(labels)
        strange = list(pd.Index(labels[positions < 0]).unique())
        require(
            not strange or (not strict and positions.max() >= 0),
            f"The labels hold {listed(strange)}, but the model's classes are "
            f"{listed(self.values.tolist())}. A new class needs a new fit.",
        )
        return positions

    def _find(self, labels: NDArray[Any]) -> Indices:
        codes, given = pd.factorize(labels)
        known = {_key(value): code for code, value in enumerate(self.values)}
        found = np.array([known.get(_key(value), -1) for value in given], dtype=np.intp)
        if -1 in found and given.dtype.kind in "biuf" and self.values.dtype == object:
            # The commands keep TRUE and 0.5 as text, where pandas reads a boolean and a number.
            texts, classes = ([*map(str, values)] for values in (given, self.values))
            pairs = match(texts, classes, by_value=True)
            spelt = [classes.index(pairs[text]) if text in pairs else -1 for text in texts]
            found = np.where(found < 0, spelt, found)
        positions: Indices = found[codes]
        return positions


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


def label_cells(y: Any, rows: pd.Index, name: object = None) -> pd.Series:
    """The labels as a column, by whose name and rows an error can point at one."""
    return pd.Series(as_labels(y, len(rows)), rows, name=name or getattr(y, "name", None) or "y")


def _is_blank(label: Any) -> bool:
    if isinstance(label, str):
        return not label.strip()
    return isinstance(label, float | np.floating | Decimal) and isinf(label)


def _sorted(values: NDArray[Any]) -> NDArray[Any]:
    """Values with no order among them, such as an enumeration's, go by their text."""
    try:
        return np.sort(values)
    except TypeError:
        return values[np.argsort([str(value) for value in values])]


def _key(value: Any) -> Any:
    """Equal labels as equal dictionary keys; only moments in time come in unequal types."""
    return pd.Timestamp(value) if isinstance(value, np.datetime64 | datetime | date) else value
