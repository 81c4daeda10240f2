"""The forest plot: a statistic in each task, its pooled value, and the range for a new task."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from tutelage._words import counted, listed, require
from tutelage.evaluation import Evaluation
from tutelage.evaluation.measures import DIFFERENCE, Statistic, span
from tutelage.evaluation.statistics.pooling import LOG
from tutelage.evaluation.tables import Study
from tutelage.gp.arrays import Array
from tutelage.plots import canvas

MOST_NAMED = 50  # tasks, past which the axis gives their sizes and not their names
POOLED_LINES = 3  # a gap, the pooled estimate and the range for a new task
MANY_SIZE = (7.5, 6.5)  # inches
_RATIOS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def forest(
    evaluation: Evaluation,
    statistic: str | None = None,
    *,
    method: str | None = None,
    level: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A statistic in each task, the largest first, with 95% intervals.

    Beneath them are the pooled estimate, as a diamond, and the range to expect at a new task. Up to
    50 tasks are named, with their figures. More are drawn as a funnel, against their sizes. An
    arrowhead marks an estimate that lies off the axis. A task with no figures is left out.

    Parameters
    ----------
    evaluation : Evaluation
    statistic : str, optional
        A statistic of ``evaluation.heterogeneity``. By default "auc" for classes, "mean_error" for
        numbers and "observed_expected" for counts.
    method : str, optional
        By default the model or, for "difference", the baseline that is closest to beating it.
    level : str, optional
        A column of nested tasks, whose groups are drawn. By default those of ``by_task``.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, evaluate, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2)
    >>> plots.forest(result, "observed_expected").figure.savefig("forest.png")
    """
    measure, method = _subject(evaluation, statistic, method)
    statistic = measure.key
    table, pooled, unit, another = _at_level(evaluation.study, level)
    pooled = pooled.loc[method].loc[statistic]
    columns = {statistic: "value", f"{statistic}_low": "low", f"{statistic}_high": "high"}
    every = table.xs(method, level="method").rename(columns=columns)
    every = every.dropna(subset="expected").sort_values("weight", ascending=False, kind="stable")
    named = len(every) <= MOST_NAMED
    tasks = every if named else every.dropna(subset="value")

    ax = canvas.axes(ax, (6.5, 1.0 + 0.2 * (len(tasks) + POOLED_LINES)) if named else MANY_SIZE)
    ax.spines["left"].set_visible(False)
    _set_scale(ax, tasks, pooled, measure)
    step = 1.0 if named else max(len(tasks), 1) / 30  # the height of a line beneath the tasks
    below = len(tasks) - 1 + step * np.array([2, 3])
    _draw_tasks(ax, tasks, named=named)
    _draw_pooled(ax, pooled, below, step)
    if measure.ideal is not None:
        ax.axvline(measure.ideal, color=canvas.BLACK, linewidth=0.8, zorder=1)

    spec = evaluation.study.spec(measure)
    totals = [
        _figures(pooled["estimate"], pooled["low"], pooled["high"], spec),
        span(pooled["new_low"], pooled["new_high"], spec) or ("too few" if another else ""),
    ]
    if named:
        lines = [*range(len(tasks)), *below]
        names = [f"{canvas.literal(name)} ({size:,.0f})" for name, size in tasks["weight"].items()]
        figures = [_figures(t.value, t.low, t.high, spec) for t in tasks.itertuples()]
        _label(ax, lines, [*names, "pooled", another], lines, [*figures, *totals])
        ax.set_ylabel(f"{unit} (rows)")
    else:
        marks = np.unique(np.linspace(0, len(tasks) - 1, min(11, len(tasks))).astype(int))
        sizes = [counted(round(size), "row") for size in tasks["weight"].iloc[marks]]
        _label(ax, [*marks, *below], [*sizes, "pooled", another], list(below), totals)
        ax.set_ylabel(f"each {unit}, by size ({len(tasks):,} of {len(every):,})")
    ax.set_ylim(below[-1] + 0.8 * step, -0.8 * step)
    ax.set_xlabel(_axis_name(evaluation, measure, method))
    return ax


def _at_level(study: Study, level: str | None) -> tuple[pd.DataFrame, pd.DataFrame, str, str]:
    """Its groups' figures, the pooled ones, what a group is called, and what the range is for.

    Only a level whose groups were pooled has a range.
    """
    design = study.design
    if level is None and not study.by_level:
        return study.by_task, study.heterogeneity, design.unit, study.another()
    level = design.levels[design.depth] if level is None else level
    require(
        level in study.by_level,
        f"level must be a column of nested tasks, {listed(study.by_level)}, not {level!r}."
        if study.by_level
        else "level is for nested tasks, and these have one column. Leave it out.",
    )
    depth, table, unit = design.levels.index(level), study.by_level[level], canvas.literal(level)
    own = study.inner if study.inner and depth else study
    if depth != own.pooled_depth:
        return table, own.heterogeneity.assign(new_low=np.nan, new_high=np.nan), unit, ""
    return table, own.heterogeneity, unit, own.another(unit)


def _subject(
    evaluation: Evaluation, statistic: str | None, method: str | None
) -> tuple[Statistic, str]:
    statistics = {each.key: each for each in (*evaluation.study.outcome.statistics, DIFFERENCE)}
    statistic = next(iter(statistics)) if statistic is None else statistic
    require(
        statistic in statistics,
        f"statistic must be one of {listed(statistics)}, not {statistic!r}.",
    )
    require(
        statistic != "difference" or evaluation.baselines or method,
        "A difference needs a baseline to compare the model with.",
    )
    methods = evaluation.heterogeneity.xs(statistic, level="statistic")["estimate"]
    if method is None:
        is_difference = statistic == "difference"
        method = (
            methods[list(evaluation.baselines)].idxmin() if is_difference else evaluation.gating
        )
    require(
        method in methods.index,
        f"method must be one of {listed(methods.index, most=20)}, not {method!r}.",
    )
    return statistics[statistic], method


def _axis_name(evaluation: Evaluation, measure: Statistic, method: str) -> str:
    name = measure.name
    if measure is DIFFERENCE:
        loss = evaluation.study.outcome.scores[0].name
        return f"{name} in {loss} ({canvas.literal(method)} minus the model)"
    return name if method == evaluation.gating else f"{name} ({canvas.literal(method)})"


def _set_scale(ax: Axes, tasks: pd.DataFrame, pooled: pd.Series, measure: Statistic) -> None:
    """Fit the axis to the more precise tasks, so that a tiny one cannot squeeze the rest."""
    is_ratio = measure.scale is LOG
    forward, back = (np.log, np.exp) if is_ratio else (np.asarray, np.asarray)
    with np.errstate(divide="ignore"):  # a ratio of zero lies off any axis
        ends = pd.DataFrame(forward(tasks[["low", "high"]].to_numpy()))
    ends = ends[np.isfinite(ends).all(axis=1)]
    widths = ends[1] - ends[0]
    precise = ends[widths <= (2 if len(ends) <= MOST_NAMED else 1) * widths.median()]
    fixed = [pooled["estimate"], measure.ideal] + ([] if len(ends) else tasks["value"].tolist())
    if len(tasks) <= MOST_NAMED:  # a task that clearly differs is what a reader looks for
        differs = (tasks["low"] > pooled["estimate"]) | (tasks["high"] < pooled["estimate"])
        fixed += tasks["value"][differs].tolist()
    if pooled["tasks"] >= 4:
        fixed += [pooled["low"], pooled["high"]]
    if pooled["tasks"] >= 5:
        fixed += [pooled["new_low"], pooled["new_high"]]
    trim = 0.0 if len(ends) <= MOST_NAMED else 0.02
    reach = [precise[0].quantile(trim), precise[1].quantile(1 - trim)]
    with np.errstate(divide="ignore"):
        points = np.append(reach, forward(np.array(fixed, dtype=float)))
    points = points[np.isfinite(points)] if np.isfinite(points).any() else np.array([0.0, 1.0])
    margin = 0.05 * np.ptp(points) or 0.1
    low, high = back(np.array([points.min() - margin, points.max() + margin]))
    if is_ratio:
        ax.set_xscale("log")
        even = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(low, high)
        ticks = [t for t in (even if high / low < 8 else _RATIOS) if low <= t <= high]
        ax.set_xticks(ticks)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.locator_params(axis="x", nbins=6)
    ax.set_xlim(low, high)


def _draw_tasks(ax: Axes, tasks: pd.DataFrame, *, named: bool) -> None:
    """A square's area grows with its task's rows."""
    lines, values, (left, right) = np.arange(len(tasks)), tasks["value"], ax.get_xlim()
    low, high = (tasks[end].clip(left, right) for end in ("low", "high"))
    ax.hlines(
        lines, low, high, color=canvas.GREY, lw=1 if named else 0.5, alpha=1 if named else 0.5
    )
    share = tasks["weight"] / tasks["weight"].max()
    areas = 8 + 50 * share if named else 3 + 25 * share
    inside = values.between(left, right)
    look: dict[str, Any] = {"color": canvas.BLUE, "lw": 0, "zorder": 3, "clip_on": False}
    ax.scatter(values[inside], lines[inside], areas[inside], marker="s", **look)
    for off, edge, marker in ((values < left, left, "<"), (values > right, right, ">")):
        at = np.full(off.sum(), edge)
        ax.scatter(at, lines[off], 20 if named else 8, marker=marker, **look)


def _draw_pooled(ax: Axes, pooled: pd.Series, lines: Array, step: float) -> None:
    estimate, (left, right) = pooled["estimate"], ax.get_xlim()
    if np.isfinite(pooled["low"]):
        across = np.clip(pooled[["low", "estimate", "high", "estimate"]], left, right)
        ax.fill(across, lines[0] + 0.4 * step * np.array([0, 1, 0, -1]), color=canvas.RED)
        ax.axvline(estimate, color=canvas.RED, linewidth=0.8, linestyle=":", zorder=1)
    if np.isfinite(pooled["new_low"]):
        low, high = np.clip(pooled[["new_low", "new_high"]], left, right)
        ax.axvspan(low, high, color=canvas.RED, alpha=0.07, linewidth=0, zorder=0)
        ax.hlines(lines[1], low, high, color=canvas.RED, linewidth=3)
        for end, edge, marker in ((low, left, "<"), (high, right, ">")):
            if end == edge:
                ax.plot(edge, lines[1], marker, color=canvas.RED, clip_on=False)


def _figures(value: float, low: float, high: float, spec: str) -> str:
    if np.isnan(value):
        return "missing"
    return f"{value:{spec}} ({span(low, high, spec) or 'no interval'})"


def _label(
    ax: Axes, left: list[float], names: list[str], right: list[float], figures: list[str]
) -> None:
    """Names to the left of the axes, and figures to the right."""
    ax.set_yticks(left, names)
    beside = ax.secondary_yaxis("right")
    beside.set_ticks(right, figures)
    beside.spines["right"].set_visible(False)
    for side in (ax, beside):
        side.tick_params(axis="y", length=0, labelsize=8.5, pad=6)
    canvas.make_room(ax, canvas.text_width(names, 8.5), 0)
