import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from tutelage import plots
from tutelage.plots.canvas import OwnFigure, grid_size, list_size


def clustered(clusters):
    names = [f"t{i}" for i in range(len(clusters))]
    values = np.where(np.equal.outer(clusters, clusters), 0.81, -0.25)
    np.fill_diagonal(values, 1)
    return pd.DataFrame(values, names, names)


def drawn(axis):
    axis.axes.figure.draw_without_rendering()
    return axis.get_ticklabels()


def test_hinton_puts_clusters_together_with_areas_for_correlations(ax):
    correlation = clustered([0, 1, 0, 1, 0])
    assert plots.hinton(correlation, ax=ax) is ax
    order = [label.get_text() for label in drawn(ax.yaxis)]
    assert {"t1", "t3"} in ({*order[:2]}, {*order[-2:]})
    assert [label.get_text() for label in drawn(ax.xaxis)] == order
    (squares,) = ax.collections
    areas = np.array([path.get_extents().size.prod() for path in squares.get_paths()])
    red, _, blue, _ = squares.get_facecolors().T
    expected = correlation.loc[order, order].to_numpy().ravel()
    np.testing.assert_allclose(np.sign(blue - red) * areas / areas.max(), expected)


def test_clusters_differ_in_shade_where_all_correlations_are_high(ax):
    plots.hinton(0.9 + clustered([0, 0, 1, 1]) / 10, ax=ax)
    _, within, between, _ = ax.collections[0].get_facecolors()[:4, 0]
    assert between - within > 0.4


@pytest.mark.parametrize("tasks", [1, 139, 600])
def test_names_never_overlap(ax, tasks):
    ax.figure.set_size_inches(grid_size(tasks, tasks))
    plots.hinton(clustered(np.arange(tasks) % 3), ax=ax)
    for axis in (ax.xaxis, ax.yaxis):
        boxes = [label.get_window_extent() for label in drawn(axis)]
        assert len(boxes) >= min(tasks, 60)
        assert not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_a_matrix_that_is_not_square_is_refused(ax):
    with pytest.raises(ValueError, match="not 2 by 3"):
        plots.hinton(np.ones((2, 3)), ax=ax)


def test_responsibilities_name_rows_with_no_id(ax):
    weights = pd.DataFrame([[0.9, 0.1], [0.3, 0.7]], pd.Index(["new", None], object), ["a", "b"])
    plots.responsibilities(weights, ax=ax)
    assert [label.get_text() for label in drawn(ax.yaxis)] == ["new", "(no id)"]
    np.testing.assert_array_equal(ax.images[0].get_array(), weights)


def test_relevance_shows_the_leading_columns_and_counts_the_rest(ax):
    ax.figure.set_size_inches(list_size(30))
    plots.feature_relevance(pd.Series(np.arange(40) / 780).add_prefix("x"), ax=ax)
    assert [label.get_text() for label in drawn(ax.yaxis)] == [f"x{i}" for i in range(39, 9, -1)]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(np.arange(39, 9, -1) / 780)
    assert "30 of 40" in ax.get_xlabel()


def test_long_names_keep_the_ends_that_tell_them_apart(ax):
    plots.feature_relevance(pd.Series([0.6, 0.4], [f"{'long ' * 40}{i}" for i in "AB"]), ax=ax)
    texts = [label.get_text() for label in drawn(ax.yaxis)]
    assert [(len(text), text[-1]) for text in texts] == [(28, "A"), (28, "B")]


def test_with_no_axes_a_figure_is_made_and_no_setting_changes():
    script = """
import sys, matplotlib, pandas
def settings():
    return {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if "backend" not in key}
before = settings()
from tutelage import plots, report
relevance = pandas.Series({"age": 1.0})
report.chart(plots.feature_relevance, relevance)
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
assert plots.feature_relevance(relevance).figure is matplotlib.pyplot.gcf()
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_long_names_widen_our_own_figure_and_never_the_callers(ax):
    widths = []
    for name in ("a", "a very long name of a column"):
        own = OwnFigure(layout="constrained").add_subplot()
        drawn(plots.feature_relevance(pd.Series({name: 1.0}), ax=own).yaxis)
        widths.append(own.bbox.width)
    assert widths[1] > 0.95 * widths[0]
    plots.feature_relevance(pd.Series({name: 1.0}), ax=ax)
    assert list(ax.figure.get_size_inches()) == [7, 5]
