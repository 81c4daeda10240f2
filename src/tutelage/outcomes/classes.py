"""Class labels of any type, as positions among the sorted classes."""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage import _limits as limits
from tutelage._words import listed, quoted, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.likelihoods.classes import Probit, Softmax, signs_of
from tutelage.gp.mixture.predictive import PredictiveMixture, risk_interval
from tutelage.outcomes.base import Outcome, read_labels
from tutelage.parsing.text import match

# Fractional labels, such as half-star ratings, are classes only when they are few and recur.
MOST_FRACTIONAL_CLASSES = 10


@dataclass(frozen=True)
class Classes(Outcome):
    likelihoods: ClassVar[tuple[type, ...]] = Probit, Softmax
    is_categorical = True
    log_rate = exposure_slope = 0.0

    values: NDArray[Any]

    def __post_init__(self) -> None:
        distinct = self.values.ndim == 1 and pd.Index(self.values, dtype=object).is_unique
        require(
            distinct and len(self.values) > 1, "the classes are not two or more distinct values"
        )

    @classmethod
    def of(cls, cells: pd.Series, weights: Array) -> tuple[Outcome, Array]:
        labels = read_labels(cells, cells.index)
        classes = Classes.learn(labels)
        return classes, classes.encode(labels).astype(float)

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

    def targets(self, labels: Array, offsets: Array) -> Array:
        return signs_of(labels, len(self.values))

    def expectation(self, mixture: PredictiveMixture) -> Array:
        return mixture.expectation()

    def interval(self, mixture: PredictiveMixture, coverage: float) -> Array:
        return risk_interval(mixture, coverage)

    def outputs(self, label: Any, rows: pd.Index) -> Indices:
        classes = listed(self.values.tolist())
        if label is None:
            require(len(self.values) == 2, f"Say which class is meant: label= one of {classes}.")
            return np.ones(len(rows), dtype=np.intp)
        if np.ndim(label):
            return self.encode(read_labels(label, rows))
        try:
            return self.encode(read_labels([label], pd.RangeIndex(1))).repeat(len(rows))
        except ValueError:
            raise ValueError(
                f"label must be one of the classes, {classes}, not {label!r}."
            ) from None

    def explained(self, mixture: PredictiveMixture) -> Array:
        """Each class's log odds."""
        chances = self.expectation(mixture)
        others = chances @ (1 - np.eye(chances.shape[1]))  # 1 − p would lose a small one's digits
        log_odds: Array = np.log(chances / others)
        return log_odds

    def compared(self, mixture: PredictiveMixture) -> Array:
        return self.explained(mixture)[:, -self.latents :]

    def information(self, mixture: PredictiveMixture) -> Array:
        chances = self.expectation(mixture)[:, -self.latents :]
        return chances * (1 - chances)

    @property
    def unit(self) -> str:
        return "log odds" + (f" of {quoted(str(self.values[1]))}" if self.latents == 1 else "")

    def effect_index(self, tasks: pd.Index) -> pd.Index:
        if self.latents == 1:
            return tasks
        return pd.MultiIndex.from_product([tasks, self.values], names=["task", "class"])

    @property
    def declared(self) -> NDArray[Any] | None:
        """The classes in their own order, if they have one."""
        return None

    def allows(self, labels: Array) -> bool:
        return bool(np.isin(labels, np.arange(len(self.values))).all())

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


def _sorted(values: NDArray[Any]) -> NDArray[Any]:
    """Values with no order among them, such as an enumeration's, go by their text."""
    try:
        return np.sort(values)
    except TypeError:
        return values[np.argsort([str(value) for value in values])]


def _key(value: Any) -> Any:
    """Equal labels as equal dictionary keys; only moments in time come in unequal types."""
    return pd.Timestamp(value) if isinstance(value, np.datetime64 | datetime | date) else value
