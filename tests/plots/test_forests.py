from itertools import pairwise

import numpy as np
import pytest

from tutelage import plots
from tutelage.plots.canvas import OwnFigure


def test_each_task_is_drawn_beside_its_name_and_figures(ax, validated):
    result = validated([80, 3, 300, 150, 4])
    plots.forest(result, "observed_expected", method="pooled GP", ax=ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["2 (300)", "3 (150)", "0 (80)", "pooled", "a new task"]
    expected = result.by_task.xs("pooled GP", level="method").loc[["2", "3", "0"]]
    squares = ax.collections[1].get_offsets()
    np.testing.assert_allclose(squares, np.column_stack([expected["observed_expected"], [0, 1, 2]]))
    figures = [label.get_text() for label in ax.child_axes[0].get_yticklabels()]
    value, low, high = expected.filter(like="observed_expected").iloc[0]
    assert figures[0] == f"{value:.2f} ({low:.2f} to {high:.2f})"


@pytest.mark.parametrize(
    ("tasks", "statistic"),
    [(2, "auc"), (3, "observed_expected"), (50, "difference"), (500, "calibration_slope")],
)
def test_no_labels_overlap_and_the_pool_is_in_view(validated, tasks, statistic):
    result = validated([200, *np.geomspace(200, 1, tasks - 1).astype(int)])
    ax = plots.forest(result, statistic, ax=OwnFigure(layout="constrained").add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))
    assert ax.figure.get_figheight() < 12
    method = "pooled GP" if statistic == "difference" else "mixture"
    left, right = ax.get_xlim()
    assert left < result.heterogeneity["estimate"][method, statistic] < right


@pytest.mark.parametrize("statistic", ["auc", "calibration_slope"])
def test_tasks_that_give_nothing_still_make_a_plot(ax, validated, statistic):
    plots.forest(validated([1] * 60), statistic, ax=ax).figure.draw_without_rendering()
    assert ax.get_ylabel() == "task (rows)"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"statistic": "coverage"}, "'auc'.*not 'coverage'"), ({"method": "x"}, "'mixture'.*not 'x'")],
)
def test_an_unknown_statistic_or_method_is_refused(ax, validated, options, message):
    with pytest.raises(ValueError, match=message):
        plots.forest(validated([20] * 2), **options, ax=ax)
