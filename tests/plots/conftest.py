import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tutelage import MetaGPClassifier
from tutelage.evaluation.arguments import read_study
from tutelage.evaluation.conclusion import conclude
from tutelage.evaluation.folds import whole_task_folds


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(figsize=(7, 5), layout="constrained")).figure.add_subplot()


@pytest.fixture(scope="session")
def validated():
    """An evaluation with no fits: the model gives the true risk, and a baseline half of it."""

    def validate(sizes, weights=None, pos_label="ill"):
        rng, tasks = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
        risks = rng.uniform(0.1, 0.7, len(tasks))
        X = pd.DataFrame({"task": tasks, "risk": risks})
        y = np.where(rng.random(len(X)) < risks, "ill", "well")
        model = MetaGPClassifier(task="task")
        study = read_study(model, X, y, weights, pos_label, "batch", None)
        folds = whole_task_folds(2, study.rows, study.task_names, study.plan.outcome)
        risks = risks[np.concatenate([fold.test for fold in folds])]
        given = dict.fromkeys(study.plan.rules, risks) | dict.fromkeys(study.plan.pooled, risks / 2)
        predictions = {method: pd.DataFrame({0: p, 1: 1 - p}) for method, p in given.items()}
        return conclude(study, folds, predictions, [])

    return validate


@pytest.fixture
def line(ax):
    return lambda label: next(line for line in ax.lines if line.get_label() == label)
