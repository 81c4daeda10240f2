"""One object for each kind of outcome, which owns its scores, statistics and peers."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_regressor

from tutelage.evaluation.outcomes.base import Outcome
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.outcomes.counts import Counts
from tutelage.evaluation.outcomes.numbers import Numbers
from tutelage.gp.arrays import Array, Mask, require
from tutelage.preprocessing import labels
from tutelage.preprocessing.outcomes.counts import Counts as CountLabels
from tutelage.preprocessing.outcomes.numbers import Numbers as NumberLabels

__all__ = ["Outcome", "read_outcome"]


def read_outcome(
    model: Any, y: Any, index: pd.Index, weights: Array, pos_label: Any
) -> tuple[Outcome, NDArray[Any]]:
    """The kind of outcome, and the targets of the rows that have any weight."""
    present: Mask = weights > 0
    if is_regressor(model):
        require(pos_label is None, "pos_label names a class, but the model predicts numbers.")
        cells = labels.label_cells(y, index)[present]
        if model.family == "count":
            return Counts(), CountLabels.values(cells)
        return Numbers(), NumberLabels.values(cells)
    given = labels.read_labels(labels.as_labels(y, len(index))[present], index[present])
    known = labels.Classes.learn(given)
    targets = known.encode(given)
    counts = np.bincount(targets, weights[present], len(known.values))
    return Classes(known.values).with_positive(pos_label, counts), targets
