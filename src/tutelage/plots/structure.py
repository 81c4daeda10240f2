"""Figures of a fitted model: its tasks, its gate and its features."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from tutelage._words import NO_ID_NAME, require
from tutelage.gp.arrays import Array, Indices
from tutelage.plots import canvas

# Past this many tasks a square is under three points wide, so colour has to stand in for area.
MOST_SQUARES = 200
MOST_FEATURES = 30
PALEST, LEAST_SPAN = 0.3, 0.1
_CORNERS = 0.46 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
_SIGNED = LinearSegmentedColormap.from_list("signed", [canvas.RED, "white", canvas.BLUE])


def hinton(correlation: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A Hinton diagram of ``model.task_correlation_``, with like tasks side by side.

    A square's area is the size of the correlation: blue if positive, red if negative. The weakest
    correlation present is the palest, so that clusters show even where all are high. More than 200
    tasks are drawn as a heat map in the same colours.

    Parameters
    ----------
    correlation : DataFrame of shape (sources, sources)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    correlation = pd.DataFrame(correlation)
    order = cluster_order(correlation)
    values, names = correlation.to_numpy(float)[np.ix_(order, order)], correlation.index[order]
    ax = canvas.axes(ax, canvas.grid_size(*values.shape))
    if len(values) > MOST_SQUARES:
        ax.imshow(_SIGNED(_shades(values)))
    else:
        ax.add_collection(_squares(values))
    ax.set_aspect("equal")
    ax.spines[:].set_visible(False)
    canvas.name_ticks(ax.xaxis, names)
    canvas.name_ticks(ax.yaxis, names)
    return ax


def cluster_order(correlation: pd.DataFrame) -> Indices:
    """Positions that put correlated tasks together, by average linkage."""
    rows, columns = correlation.shape
    require(rows == columns > 0, f"A correlation matrix is square, not {rows} by {columns}.")
    if rows == 1:
        return np.arange(1)
    distances = squareform(np.maximum(1 - correlation.to_numpy(float), 0), checks=False)
    return np.asarray(leaves_list(linkage(distances, "average", optimal_ordering=rows < 500)))


def neighbours(correlation: pd.DataFrame) -> pd.DataFrame:
    """Each task's most and least correlated fellows."""
    others = correlation.mask(np.eye(len(correlation), dtype=bool))
    columns = {
        "most like": others.idxmax(),
        "highest": others.max(),
        "least like": others.idxmin(),
        "lowest": others.min(),
    }
    return pd.DataFrame(columns).reset_index(names="task")


def _shades(values: Array) -> Array:
    """From 0, the deepest red, to 1, the deepest blue."""
    weakness = 1 - np.abs(values)
    depth = 1 - (1 - PALEST) * weakness / max(weakness.max(), LEAST_SPAN)
    return np.asarray((1 + np.sign(values) * depth) / 2)


def _squares(values: Array) -> PolyCollection:
    centres = np.indices(values.shape)[::-1].reshape(2, -1).T
    corners = centres[:, None] + np.sqrt(np.abs(values)).reshape(-1, 1, 1) * _CORNERS
    colours = _SIGNED(_shades(values).ravel())
    crowded = len(values) > canvas.CROWDED  # thousands of paths would swell a vector file
    # Squares snapped to pixels leave gaps that look like the edges of clusters.
    return PolyCollection(corners, facecolors=colours, lw=0, snap=False, rasterized=crowded)


def responsibilities(weights: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """A heat map of ``model.responsibilities(X)``: the sources that each task draws on.

    Parameters
    ----------
    weights : DataFrame of shape (tasks, sources)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    require(weights.size, "There are no responsibilities to draw: the table is empty.")
    ax = canvas.axes(ax, canvas.grid_size(*weights.shape))
    image = ax.imshow(weights, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="weight", aspect=12 + min(len(weights), 30))
    ax.spines[:].set_visible(False)
    canvas.name_ticks(ax.xaxis, weights.columns)
    canvas.name_ticks(ax.yaxis, weights.index.fillna(NO_ID_NAME))
    ax.set(xlabel="source task", ylabel="task")
    return ax


def feature_relevance(relevance: pd.Series, *, ax: Axes | None = None) -> Axes:
    """Bars of ``model.feature_relevance_``, for the 30 most relevant columns.

    Parameters
    ----------
    relevance : Series of shape (features,)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    shown = relevance.nlargest(MOST_FEATURES)
    ax = canvas.axes(ax, canvas.list_size(len(shown)))
    ax.barh(np.arange(len(shown)), shown, color=canvas.BLUE, height=0.7)
    canvas.name_ticks(ax.yaxis, shown.index)
    ax.xaxis.set_major_formatter(PercentFormatter(xmax=1))
    part = f" (the first {len(shown)} of {len(relevance):,} columns)"
    ax.set_xlabel("share of relevance" + (part if len(shown) < len(relevance) else ""))
    return ax
