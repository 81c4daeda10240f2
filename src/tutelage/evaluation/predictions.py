"""Every method's predictions for the held-out rows of every fold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from tutelage._progress import track
from tutelage.evaluation.baselines import PEERS, POOLED_GP, class_probabilities
from tutelage.evaluation.folds import Fold
from tutelage.gp.arrays import Array, Indices
from tutelage.models.classifier import TaskClassifier
from tutelage.preprocessing.training import read_training

# This rule draws from the gate's joint posterior over a batch, at a cost cubic in its rows.
COSTLY_RULE = "joint"


@dataclass(frozen=True)
class Split:
    """All that a worker needs of one fold. Labels are class numbers."""

    train: pd.DataFrame
    labels: Indices
    test: pd.DataFrame
    n_classes: int


def predict_folds(
    model: TaskClassifier[Any],
    frame: pd.DataFrame,
    labels: Indices,
    folds: Sequence[Fold],
    n_jobs: int | None,
) -> dict[str, Array]:
    """Probabilities by method, of shape (held-out rows, classes), one fold after another.

    The model's `task` is the name of a column of `frame`.
    """
    fits = (_by_gating_rule, _by_pooled_gp, _by_peers)
    splits = (_take(frame, labels, fold) for fold in folds)
    jobs = (delayed(fit)(model, split) for split in splits for fit in fits)
    results = Parallel(n_jobs, return_as="generator")(jobs)
    pieces = defaultdict(list)
    for result in track(results, "Holding out tasks", total=len(folds) * len(fits)):
        for method, probabilities in result.items():
            pieces[method].append(probabilities)
    return {method: np.concatenate(by_fold) for method, by_fold in pieces.items()}


def _take(frame: pd.DataFrame, labels: Indices, fold: Fold) -> Split:
    train, test = frame.iloc[fold.train], frame.iloc[fold.test]
    # A column that only held-out tasks fill teaches nothing, and `fit` could not tell its type.
    filled = train.columns[train.notna().any()]
    return Split(train[filled], labels[fold.train], test[filled], int(labels.max()) + 1)


def _by_gating_rule(model: TaskClassifier[Any], split: Split) -> dict[str, Array]:
    fitted = clone(model).fit(split.train, split.labels)
    others = [rule for rule in model.gating_rules if rule not in (model.gating, COSTLY_RULE)]
    return {
        rule: class_probabilities(fitted.set_params(gating=rule), split.test, split.n_classes)
        for rule in (model.gating, *others)
    }


def _by_pooled_gp(model: TaskClassifier[Any], split: Split) -> dict[str, Array]:
    train, test = (rows.drop(columns=model.task) for rows in (split.train, split.test))
    pooled = clone(model).set_params(task=None).fit(train, split.labels)
    return {POOLED_GP: class_probabilities(pooled, test, split.n_classes)}


def _by_peers(model: TaskClassifier[Any], split: Split) -> dict[str, Array]:
    """The peers read the very inputs that the model does, encoded from the training rows alone."""
    training = read_training(split.train, split.labels, model.task)
    test = training.table.encode(split.test)
    return {
        name: class_probabilities(
            peer.fit(training.inputs, split.labels, training.tasks), test, split.n_classes
        )
        for name, peer in PEERS.items()
    }
