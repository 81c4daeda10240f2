"""One object for each kind of outcome, which owns its scores, statistics and peers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_regressor

from tutelage._words import listed, require
from tutelage.evaluation.outcomes.base import Outcome
from tutelage.evaluation.outcomes.classes import Classes, OrderedClasses
from tutelage.evaluation.outcomes.numbers import Amounts, Counts, Numbers, numbers_or_amounts
from tutelage.evaluation.outcomes.times import Times
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.outcomes import classes as labels
from tutelage.outcomes.base import as_labels, label_cells, read_labels
from tutelage.outcomes.counts import Counts as CountLabels
from tutelage.outcomes.numbers import Numbers as NumberLabels
from tutelage.outcomes.times import follow_up

__all__ = ["KINDS", "Outcome", "read_outcome"]

# What a summary's file calls each kind.
KINDS: dict[str, type[Outcome]] = {
    "classes": Classes,
    "ordered classes": OrderedClasses,
    "number": Numbers,
    "amount": Amounts,
    "count": Counts,
    "time": Times,
}


def read_outcome(
    model: Any,
    y: Any,
    index: pd.Index,
    weights: Array,
    early: Mask,
    pos_label: Any,
    horizon: Any,
) -> tuple[Outcome, NDArray[Any]]:
    """The kind of outcome, and the targets of the rows that have any weight.

    The classes are those of the model if it is fitted, since one site may lack some. What
    shapes a prediction, such as the horizon, is chosen by those of the rows that are `early`.
    """
    present: Mask = weights > 0
    if hasattr(model, "predict_risk"):
        cells = label_cells(follow_up(y, model.censored), index)[present]
        return Times.read(model, cells, weights[present], early, horizon, pos_label)
    require(horizon is None, "A horizon is for the time to an event. Leave it out.")
    if is_regressor(model):
        require(pos_label is None, "pos_label names a class, but the model predicts numbers.")
        cells = label_cells(y, index)[present]
        if model.family == "count":
            return Counts(), CountLabels.values(cells)
        values = NumberLabels.values(cells)
        deciding = early | (values < 0)
        return numbers_or_amounts(values[deciding], weights[present][deciding]), values
    given = read_labels(as_labels(y, len(index))[present], index[present])
    fitted = hasattr(model, "classes_")
    known = labels.Classes(model.classes_) if fitted else labels.Classes.learn(given)
    declared = getattr(model, "class_order_", None)
    order = _declared_order(y, known) if declared is None else known.encode(declared)
    outcome = Classes(known.values) if order is None else OrderedClasses(known.values[order])
    targets = labels.Classes(outcome.values).encode(given)
    counts = np.bincount(targets, weights[present], len(known.values))
    return outcome.with_positive(pos_label, counts), targets


def _declared_order(y: Any, known: labels.Classes) -> Indices | None:
    """The positions of three or more classes, in the order of an ordered categorical y."""
    dtype = getattr(y.squeeze(axis=1) if isinstance(y, pd.DataFrame) else y, "dtype", None)
    if not (isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and len(known.values) > 2):
        return None
    order = known.encode(np.asarray(dtype.categories), strict=False)
    require(
        (order >= 0).sum() == len(known.values),
        f"The order of y must place all the model's classes, {listed(known.values.tolist())}.",
    )
    return order[order >= 0]
