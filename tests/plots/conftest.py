import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from tutelage import MetaGPClassifier
from tutelage.evaluation.folds import make_folds
from tutelage.evaluation.methods import read_plan
from tutelage.evaluation.result import score_rows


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
        rows, plan = read_plan(model, X, y, sample_weight=weights, pos_label=pos_label)
        tests = [fold.test for fold in make_folds(2, rows, plan.tasks.names)]
        risks = risks[np.concatenate(tests)]
        given = {name: risks / (2 if role == "pooled" else 1) for name, role, _ in plan.methods}
        tables = {name: pd.DataFrame({"ill": p, "well": 1 - p}) for name, p in given.items()}
        return score_rows(plan, rows, tests, tables, [], np.zeros(len(X), dtype=bool))

    return validate


@pytest.fixture
def line(ax):
    return lambda label: next(line for line in ax.lines if line.get_label() == label)
