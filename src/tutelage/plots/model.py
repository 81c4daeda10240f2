"""Figures of a fitted model: its tasks, its gate, and what its columns and sources do."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import PercentFormatter
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from tutelage._words import NO_ID_NAME, counted, listed, require
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.inspection.curves import COVERAGE, Curves
from tutelage.inspection.task_effects import for_report
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.plots import canvas

# Past this many tasks a square is under three points wide, so colour has to stand in for area.
MOST_SQUARES = 200
MOST_FEATURES = 30
PALEST, LEAST_SPAN = 0.3, 0.1
_CORNERS = 0.46 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
_SIGNED = LinearSegmentedColormap.from_list("signed", [canvas.RED, "white", canvas.BLUE])

COLOURS = (canvas.BLUE, canvas.RED, canvas.GREEN, canvas.ORANGE, canvas.PINK, canvas.GREY)
MOST_NAMED = 60  # sources
LETTERS_ACROSS = 70  # that fit under the axis without being turned
SECONDS_PER_HOUR = 3_600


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


def effects(
    model: Any, X: Any, column: str | int, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean prediction as one column changes, for each task of X, with a 90% band.

    Each task is read once and held fixed. The band is for the risk or the mean, not for one label.

    Parameters
    ----------
    model : fitted MetaGPClassifier or MetaGPRegressor
    X : frame or array of shape (rows, columns), or None
        Its six largest tasks are drawn. With None, the sources of five rows or more are, on the
        same reference rows.
    column : str or int
        A feature's name, or its position in X.
    label : class, optional
        Whose probability is drawn. Of two classes it is `classes_[1]` by default.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X, y)
    >>> plots.effects(model, X, "x1").figure.savefig("effects.png")
    """
    require(
        isinstance(model, MetaGP),
        "effects needs a MetaGPClassifier, a MetaGPRegressor or a MetaGPSurvival.",
    )
    names, frame = model.schema_.names, None if X is None else model._align(X)
    output = int(model._table.outcome.outputs(label, pd.RangeIndex(1))[0])
    is_position = isinstance(column, int | np.integer) and -len(names) <= column < len(names)
    name = names[int(column)] if is_position else str(column)
    most = len(COLOURS)
    if frame is None:
        most = min(most, len(model.tasks_) - len(small_sources(model)))
        require(most, f"No source has {LEAST_ROWS} rows, so none is drawn. Give X.")
    found = model._curves(frame, name, most)

    ax = canvas.axes(ax)
    places = _lay_out(ax, found)
    for k, (task, colour) in enumerate(zip(found.tasks, COLOURS, strict=False)):
        mean, (low, high) = found.means[k, :, output], found.bands[k, :, output].T
        style: dict[str, Any] = {"color": colour, "label": f" {canvas.literal(task or NO_ID_NAME)}"}
        if found.column.levels:
            beside = places + 0.6 * ((k + 0.5) / len(found.tasks) - 0.5)
            ax.vlines(beside, low, high, color=colour, alpha=0.5)
            ax.plot(beside, mean, "o", markersize=4, **style)
        else:
            ax.fill_between(places, low, high, color=colour, alpha=0.12, linewidth=0)
            ax.plot(places, mean, **style)
    ax.set_ylabel(f"{_quantity(model, output)}, with {COVERAGE:.0%} bands")
    if model.schema_.task is not None:
        canvas.legend(ax, columns=3 if max(len(str(t)) for t in found.tasks) > 8 else len(COLOURS))
    if found.left_out:
        ax.set_xlabel(f"{ax.get_xlabel()} ({counted(found.left_out, 'more task')} not shown)")
    return ax


def task_effects(
    effects: pd.DataFrame, *, label: Any = None, level: str | None = None, ax: Axes | None = None
) -> Axes:
    """The sources in order of their effect, with 95% intervals.

    Those whose interval leaves out zero are coloured. Up to 60 are named. One of under five rows
    is left out, as is any from which its effect would follow by subtraction.

    Parameters
    ----------
    effects : DataFrame
        A model's `task_effects_`.
    label : class, optional
        With more than two classes, the one to draw. By default that in which sources differ most.
    level : str, optional
        Of nested tasks, the column whose groups to draw. By default the innermost.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> model = MetaGPClassifier(task="task", random_state=0).fit(X, y)
    >>> plots.task_effects(model.task_effects_).figure.savefig("sources.png")
    """
    is_table = isinstance(effects, pd.DataFrame) and {"effect", "low", "high"} <= set(effects)
    require(is_table and len(effects), "effects must be a fitted model's task_effects_.")
    unit = f", in {effects.attrs['unit']}".replace("$", r"\$") if "unit" in effects.attrs else ""
    levels = list(effects["level"].unique()) if "level" in effects else []
    require(level in (None, *levels), f"level must be a column of nested tasks, not {level!r}.")
    typical, groups, effects = "the typical source", "sources", for_report(effects)
    if levels:
        depth = levels.index(level or levels[-1])
        effects, groups = effects[effects["level"] == levels[depth]], "groups"
        names = [canvas.literal(name) for name in levels]
        typical = f"its {names[depth - 1]}" if depth else f"the typical {names[0]}"
    require(len(effects), f"No effect is drawn that would give away under {LEAST_ROWS} rows.")
    if effects.index.nlevels > 1:
        label = most_varied_class(effects) if label is None else label
        classes = effects.index.unique(1).tolist()
        require(label in classes, f"label must be one of {listed(classes)}, not {label!r}.")
        effects, unit = effects.xs(label, level=1), f"{unit} of {canvas.literal(label)}"
    effects = effects.sort_values("effect", ascending=False, kind="stable")
    named, lines = len(effects) <= MOST_NAMED, np.arange(len(effects))
    colours = np.select(
        [effects["low"] > 0, effects["high"] < 0], [canvas.RED, canvas.BLUE], canvas.GREY
    ).tolist()

    ax = canvas.axes(ax, canvas.list_size(min(len(effects), MOST_NAMED)))
    ax.axvline(0, color=canvas.BLACK, linewidth=0.8)
    width, area = (1.2, 16) if named else (0.5, 3)
    dense: dict[str, Any] = {"rasterized": len(effects) > 1_000}
    ax.hlines(lines, effects["low"], effects["high"], colours, lw=width, alpha=0.6, **dense)
    ax.scatter(effects["effect"], lines, area, colours, zorder=3, **dense)
    if named:
        canvas.name_ticks(ax.yaxis, effects.index)
    else:
        ax.set(yticks=[], ylabel=f"{len(effects):,} {groups}, in order")
        ax.invert_yaxis()
    ax.set_xlabel(f"distance from {typical}{unit}")
    return ax


def small_sources(model: Any) -> list[str]:
    """Those of so few rows that what is predicted for them would give away their outcomes."""
    return [model.tasks_[k] for k in np.flatnonzero(model._engine.source_sizes < LEAST_ROWS)]


def most_varied_class(effects: pd.DataFrame) -> Any:
    """The class in which the sources differ most, beside their intervals."""
    scores = effects["effect"] / (effects["high"] - effects["low"] + 1e-12)
    return (scores**2).groupby(level=1, sort=False).sum().idxmax()


def _lay_out(ax: Axes, found: Curves) -> Any:
    """Name the horizontal axis, and return the place on it of each of the column's values."""
    column, values = found.column, found.values
    ax.set_xlabel(canvas.literal(column.name) + (", in hours" if column.kind == "time" else ""))
    if column.levels:
        canvas.name_ticks(ax.xaxis, levels := column.levels[: len(values)])
        if len(levels) * max(map(len, levels)) <= LETTERS_ACROSS:
            ax.tick_params(axis="x", labelrotation=0)
    elif column.kind == "date":
        ax.xaxis.set_major_locator(locator := AutoDateLocator())  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        return values.astype("datetime64[s]")
    return values / SECONDS_PER_HOUR if column.kind == "time" else values


def _quantity(model: Any, output: int) -> str:
    if hasattr(model, "classes_"):
        return f"probability of {canvas.literal(model.classes_[output])}"
    if hasattr(model, "causes_"):
        event = [*model.causes_, "any event"][output if model.causes_[1:].size else -1]
        return f"risk of {canvas.literal(event)} by {model.horizon_:.4g}"
    name = canvas.literal(model.schema_.label or "outcome")
    exposure = model.schema_.exposure
    return f"mean {name}" if exposure is None else f"{name} per {canvas.literal(exposure)}"
