"""Opening a saved model."""

import os
from typing import Any

from tutelage.models.base import TaskClassifier
from tutelage.models.cmtmc import CMTMCClassifier
from tutelage.models.meta_gp import MetaGPClassifier
from tutelage.persistence.archive import open_model
from tutelage.preprocessing.table_encoder import TableEncoder

_ESTIMATORS: dict[str, type[TaskClassifier[Any]]] = {
    "CMTMCClassifier": CMTMCClassifier,
    "MetaGPClassifier": MetaGPClassifier,
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by a model's `save`. The file is only data: nothing in it is run.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.
    """
    with open_model(path) as file:
        header = file.header
        model = _ESTIMATORS[header.estimator](**header.parameters)
        model._check_parameters()
        vocabulary = file.record(TableEncoder, header.vocabulary)
        engine = file.record(model._engine_type, header.engine)
        engine.require_sizes(
            len(vocabulary.encoder.inputs), len(vocabulary.tasks), len(vocabulary.classes.values)
        )
    model._table, model._engine = vocabulary, engine
    return model
