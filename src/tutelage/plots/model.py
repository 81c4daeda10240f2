"""Figures of a fitted model: its tasks, its gate, its columns and sources, and its risks."""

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
from tutelage.evaluation import Evaluation
from tutelage.evaluation.outcomes.times import ANY_EVENT, incidence_curve
from tutelage.evaluation.tables import FEWEST_ROWS, Study
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.sampling import spread_positions
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.inspection.curves import COVERAGE, Curves
from tutelage.inspection.task_effects import for_report
from tutelage.models.meta_gp.estimator import MetaGP
from tutelage.models.meta_gp.survival import MetaGPSurvival
from tutelage.outcomes.base import label_cells
from tutelage.outcomes.times import follow_up, times_and_codes
from tutelage.plots import canvas
from tutelage.preprocessing.frames import require_aligned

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

POINTS, MOST_ROWS = 200, 2_000  # of a curve, and of a task over which it is averaged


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


def risk_curves(
    model: MetaGPSurvival | Evaluation,
    X: Any = None,
    y: Any = None,
    *,
    cause: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The mean predicted risk against time, for the largest tasks of X.

    Parameters
    ----------
    model : fitted MetaGPSurvival, or an Evaluation of one
        An evaluation needs no other argument. It is drawn up to its horizon, over all its rows and
        for its largest tasks, with what happened as dots.
    X : frame or array of shape (rows, columns)
    y : as in `MetaGPSurvival.fit`, optional
        Adds what happened, as dashed steps: Kaplan-Meier's curve, or Aalen-Johansen's for a cause.
        A task of under five rows has none.
    cause : one of the model's `causes_`, optional
        By default any event.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from tutelage import MetaGPSurvival, plots
    >>> X = pd.DataFrame({"site": np.arange(90) % 3, "age": np.arange(90)})
    >>> y = pd.DataFrame({"time": np.random.default_rng(0).exponential(9, 90), "event": 1})
    >>> plots.risk_curves(MetaGPSurvival(task="site").fit(X, y), X, y).get_ylabel()
    'risk of any event'
    """
    if isinstance(model, Evaluation):
        require(
            X is None and y is None and cause is None,
            "An evaluation has its own rows and cause. Give it alone.",
        )
        return _validated_curves(model.study, ax)
    require(isinstance(model, MetaGPSurvival), "risk_curves needs a fitted MetaGPSurvival.")
    require(X is not None, "risk_curves needs X, the rows whose mean risk it draws.")
    require_aligned(X, y=y)
    frame, outcome = model._align(X), model._outcome
    require(len(frame), "X has no rows.")
    output, grid = (
        outcome.output(cause),
        np.linspace(0, min(outcome.ends[-1], outcome.last), POINTS),
    )
    if y is not None:
        cells = label_cells(follow_up(y, outcome.censored), frame.index)
        times, codes = times_and_codes(cells, outcome.causes)
    tasks = sorted(model._table.batches(frame), key=lambda task: -len(task[0]))
    ax = canvas.axes(ax)
    for (rows, batch), colour in zip(tasks, COLOURS, strict=False):
        some = frame.iloc[rows[spread_positions(batch.inputs, MOST_ROWS)]]
        risks = model.predict_risk(some, grid, cause=cause).mean(axis=0)
        ax.plot(grid, risks, color=colour, label=f" {canvas.literal(batch.task or NO_ID_NAME)}")
        if y is not None and len(rows) >= FEWEST_ROWS:
            own = codes[rows]
            had = own > 0 if cause is None else own == output + 1
            curve = incidence_curve(times[rows], own > 0, had, np.ones(len(rows)))
            ax.step(*(np.append(0, part) for part in curve), "--", where="post", color=colour, lw=1)
    if y is not None:
        name = "Kaplan-Meier" if cause is None or outcome.latents == 1 else "Aalen-Johansen"
        ax.plot([], [], "--", color=canvas.GREY, lw=1, label=name)
    event = "any event" if cause is None else canvas.literal(cause)
    ax.set(xlim=(0, grid[-1]), ylim=(0, None), ylabel=f"risk of {event}")
    ax.set_xlabel(canvas.literal(model.schema_.label or "time"))
    canvas.legend(ax)
    return ax


def _validated_curves(study: Study, ax: Axes | None) -> Axes:
    require(study.is_scored, f"A curve needs at least {FEWEST_ROWS} rows.")
    tallies = study.tallies_of(study.model)
    if (found := study.outcome.risks_over_time(tallies)) is None:
        raise ValueError("risk_curves needs an evaluation of the time to an event.")
    times, observed, expected = found
    ax, weights = canvas.axes(ax, (7.0, 4.6)), tallies["weight"]

    def draw(groups: Any, name: str, colour: str, width: float) -> None:
        risks = np.append(0, expected[groups].sum(axis=0)) / weights[groups].sum()
        ax.plot(np.append(0, times), risks, color=colour, lw=width, label=name)
        shares = observed[groups].sum(axis=0) / weights[groups].sum()
        ax.plot(times, shares, "o", color=colour, ms=2 + 1.5 * width, clip_on=False)

    draw(slice(None), "all rows", canvas.BLACK, 2.2)
    largest = study.tasks[~study.withheld].nlargest(len(COLOURS) - 1, "weight")["group"]
    for (name, group), colour in zip(largest.items(), COLOURS, strict=False):
        if len(weights) > 1:
            draw([group], f" {canvas.literal(name)}", colour, 1.0)
    event = study.outcome.pos_label
    name = "Kaplan-Meier" if event == ANY_EVENT else "Aalen-Johansen"
    ax.plot([], [], "o", color=canvas.GREY, ms=4, label=name)
    ax.set(xlim=(0, times[-1] or None), ylim=(0, None))
    ax.set(xlabel="time", ylabel=f"risk of {canvas.literal(event)}")
    canvas.legend(ax)
    return ax
