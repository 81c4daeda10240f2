"""Opening a saved model."""

import os

from tutelage.models.cmtmc import CMTMCClassifier
from tutelage.models.meta_gp.classifier import MetaGPClassifier
from tutelage.models.meta_gp.regressor import MetaGPRegressor
from tutelage.models.meta_gp.survival import MetaGPSurvival
from tutelage.models.records import from_record
from tutelage.persistence.archive import open_model

Model = CMTMCClassifier | MetaGPClassifier | MetaGPRegressor | MetaGPSurvival
_ESTIMATORS: dict[str, type[Model]] = {
    "CMTMCClassifier": CMTMCClassifier,
    "MetaGPClassifier": MetaGPClassifier,
    "MetaGPRegressor": MetaGPRegressor,
    "MetaGPSurvival": MetaGPSurvival,
}


def load(path: str | os.PathLike[str]) -> Model:
    """Open a file written by a model's `save`, in this release or any earlier one.

    The file is only data: nothing in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        The fitted model, of the class that saved it.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or comes from a newer release.

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, load
    >>> from tutelage.datasets import make_toy_one
    >>> X, y = make_toy_one(rows_per_task=20, random_state=0)
    >>> MetaGPClassifier(task="task").fit(X, y).save("toy.tutelage")
    >>> load("toy.tutelage").tasks_.tolist()
    ['1', '2', '3', '4', '5', '6']
    """
    with open_model(path) as stored:
        model = _ESTIMATORS[stored.estimator]()
        model.set_params(**stored.parameters)
        model._restore(from_record(stored.table), from_record(stored.engine))
    return model
