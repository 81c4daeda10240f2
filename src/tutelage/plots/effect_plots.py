"""What a column does to the prediction, and what being at a task does."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from tutelage._words import NO_ID_NAME, counted, listed, require
from tutelage.inspection.curves import COVERAGE, Curves
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.plots import canvas

COLOURS = (canvas.BLUE, canvas.RED, canvas.GREEN, canvas.ORANGE, canvas.PINK, canvas.GREY)
MOST_NAMED = 60  # sources
LETTERS_ACROSS = 70  # that fit under the axis without being turned
SECONDS_PER_HOUR = 3_600


def effects(
    model: Any, X: Any, column: str | int, *, label: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean prediction as one column changes, for each task of X, with a 90% band.

    Each task is read once and held fixed. The band is for the risk or the mean, not for one label.

    Parameters
    ----------
    model : fitted MetaGPClassifier or MetaGPRegressor
    X : frame or array of shape (rows, columns), or None
        Its six largest tasks are drawn. With None, the sources are, on the same reference rows.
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
    found = model._curves(frame, name, len(COLOURS))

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

    Those whose interval leaves out zero are coloured. Up to 60 are named.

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
    typical, groups = "the typical source", "sources"
    if levels:
        depth = levels.index(level or levels[-1])
        effects, groups = effects[effects["level"] == levels[depth]], "groups"
        names = [canvas.literal(name) for name in levels]
        typical = f"its {names[depth - 1]}" if depth else f"the typical {names[0]}"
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
