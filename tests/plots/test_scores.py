from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tutelage import plots
from tutelage.evaluation.baselines import BASELINES
from tutelage.plots.canvas import list_size

METHODS = ["mixture", *BASELINES]


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_each_of_139_tasks_is_named_beside_its_own_scores(ax):
    index = pd.MultiIndex.from_product([map(str, range(140)), METHODS], names=["task", "method"])
    by_task = pd.DataFrame({"auc": np.random.default_rng(0).random(len(index))}, index)
    by_task.loc["7"] = np.nan
    ax.figure.set_size_inches(list_size(139))
    plots.task_scores(SimpleNamespace(by_task=by_task, gating="mixture"), score="auc", ax=ax)
    ax.figure.draw_without_rendering()
    tasks = [label.get_text() for label in ax.get_yticklabels()]
    assert set(tasks) == set(map(str, range(140))) - {"7"}
    for label, method in [("the model", "mixture"), ("pooled GP", "pooled GP")]:
        assert list(line(ax, label).get_xdata()) == [by_task["auc"][t, method] for t in tasks]


def test_an_unknown_score_is_refused(ax):
    with pytest.raises(ValueError, match=r"'log_loss'.*not 'f1'"):
        plots.task_scores(None, score="f1", ax=ax)


def test_differences_draw_every_interval_but_the_models_own(ax):
    columns = {"difference": [0, 2], "difference_low": [0, 1], "difference_high": [0, 3]}
    summary = pd.DataFrame(columns, METHODS[:2])
    plots.differences(SimpleNamespace(summary=summary, gating="mixture"), ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_segments(), [[(1, 0), (3, 0)]])


@pytest.mark.parametrize(
    ("positive", "points"),
    [
        ("a", [(0.1, 0.2), (0.8, 0.6)]),
        ("b", [(0.2, 0.4), (0.9, 0.8)]),
        (None, [(0.8, 0.6), (0.9, 0.8)]),
    ],
)
def test_calibration_sets_shares_against_probabilities(ax, positive, points):
    table = pd.DataFrame(5 * [(0.1, 0.9)] + 5 * [(0.8, 0.2)], columns=["a", "b"])
    evaluation = SimpleNamespace(
        probabilities=dict.fromkeys(METHODS, table),
        labels=pd.Series(list("abbbb" + "aaabb")),
        pos_label=positive,
        gating="mixture",
    )
    plots.calibration(evaluation, ax=ax)
    np.testing.assert_allclose(line(ax, "the model").get_xydata(), points)
