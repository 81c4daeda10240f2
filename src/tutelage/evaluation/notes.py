"""What a reader of the scores should know about the data behind them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tutelage._words import listed
from tutelage.evaluation.folds import Fold
from tutelage.evaluation.scores import PROBABILITY_FLOOR
from tutelage.gp.arrays import Indices
from tutelage.preprocessing.tasks import NO_ID, TaskIds


def positive_note(classes: Sequence[Any], labels: Indices, positive: int | None) -> str:
    if positive is None:
        return f"AUC and average precision are means over the {len(classes)} classes."
    return (
        f"The positive class, for AUC and average precision, is {classes[positive]!r} "
        f"({np.mean(labels == positive):.1%} of the rows)."
    )


def data_notes(
    classes: Sequence[Any], labels: Indices, ids: TaskIds, folds: Sequence[Fold], unranked: int
) -> Iterator[str]:
    """`unranked` counts the held-out tasks that have no AUC."""
    if unranked:
        yield (
            "AUC and average precision leave out tasks that lack positive or negative rows: "
            f"{unranked:,} here. The other scores include them."
        )
    if nameless := np.count_nonzero(ids.codes == NO_ID):
        yield f"Rows with no task id cannot be held out by task, and are left out: {nameless:,}."
    unseen = {k for train, test in folds for k in np.setdiff1d(labels[test], labels[train])}
    if unseen:
        yield (
            "Some folds hold out every task that has a class, so that no method can predict it: "
            f"{listed(classes[k] for k in sorted(unseen))}. Log loss counts such rows at "
            f"probability {PROBABILITY_FLOOR:g}."
        )
