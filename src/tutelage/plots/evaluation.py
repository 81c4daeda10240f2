"""Figures of an evaluation: its methods against each other, and a statistic in each task."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from tutelage._words import counted, listed, require
from tutelage.evaluation import Evaluation
from tutelage.evaluation.measures import DIFFERENCE, INTERVAL, Statistic, span
from tutelage.evaluation.statistics import quantiles
from tutelage.evaluation.statistics.pooling import LOG
from tutelage.evaluation.statistics.ranking import net_benefit
from tutelage.evaluation.statistics.regression import Points, calibration_curve
from tutelage.evaluation.tables import FEWEST_ROWS, Study
from tutelage.gp.arrays import Array
from tutelage.plots import canvas

THRESHOLDS = np.linspace(0, 1, 401)[:-1]
HIGHEST_RISK = 0.995  # the quantile of the model's risks, past which it treats almost nobody
_COLOURS = (canvas.GREEN, canvas.PINK, canvas.ORANGE, canvas.RED, canvas.BLACK, canvas.GREY)

MOST_NAMED = 50  # tasks, past which the axis gives their sizes and not their names
POOLED_LINES = 3  # a gap, the pooled estimate and the range for a new task
MANY_SIZE = (7.5, 6.5)  # inches
_RATIOS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)


def task_scores(evaluation: Evaluation, *, score: str = "log_loss", ax: Axes | None = None) -> Axes:
    """Each held-out task's score, for the model and the baselines.

    Parameters
    ----------
    evaluation : Evaluation
    score : str, default="log_loss"
        One of the scores of ``evaluation.summary``. For a regressor the default means
        "crps". Tasks that lack the score are left out.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, evaluate, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2)
    >>> plots.task_scores(result, score="auc").get_xlabel()
    'AUC (higher is better)'
    """
    scores = {measure.key: measure for measure in evaluation.study.outcome.scores}
    score = next(iter(scores)) if score == "log_loss" else score
    require(score in scores, f"score must be one of {listed(scores)}, not {score!r}.")
    looks, name = _styles(evaluation), scores[score].name
    table = evaluation.by_task[score].unstack("method")[list(looks)].dropna()
    require(len(table), f"No task has its own {name}: each has too few rows, or one class only.")
    table = table.sort_values(evaluation.gating, kind="stable")
    ax = canvas.axes(ax, canvas.list_size(len(table)))
    lines = np.arange(len(table))
    ax.hlines(lines, table.min(axis=1), table.max(axis=1), color=canvas.FAINT, zorder=1)
    for method, style in looks.items():
        ax.plot(table[method], lines, linestyle="", **style)
    canvas.name_ticks(ax.yaxis, table.index)
    ax.set(xlabel=f"{name} ({scores[score].better})", ylabel=evaluation.study.design.unit)
    ax.grid(axis="x", color=canvas.FAINT)
    canvas.legend(ax)
    return ax


def differences(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Each other method's loss minus the model's: the pooled difference, with its interval.

    Parameters
    ----------
    evaluation : Evaluation
    ax : Axes, optional

    Returns
    -------
    Axes
        Baselines are red, and the model's other gating rules grey.

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, evaluate, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2)
    >>> plots.differences(result).figure.savefig("differences.png")
    """
    others = evaluation.summary.drop(index=evaluation.gating)
    require(len(others), "There is no other method to compare the model with.")
    ax = canvas.axes(ax, canvas.list_size(len(others)))
    lines = np.arange(len(others))
    colours = [canvas.RED if name in evaluation.baselines else canvas.GREY for name in others.index]
    ends = others["difference_low"], others["difference_high"]
    ax.axvline(0, color=canvas.BLUE)
    ax.hlines(lines, *ends, colors=colours)
    ax.scatter(others["difference"], lines, color=colours, zorder=3)
    canvas.name_ticks(ax.yaxis, others.index)
    ax.locator_params(axis="x", nbins=6)
    loss = evaluation.study.outcome.scores[0].name
    ax.set_xlabel(f"difference in {loss} (method minus model), with its {INTERVAL}")
    return ax


def calibration(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """What happened against what was predicted, as a smooth curve for each method.

    The model's curve has a 95% band, and a dot for each tenth of the rows. For classes the event is
    the positive class or, failing that, each row's likeliest.

    Parameters
    ----------
    evaluation : Evaluation
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, evaluate, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2, pos_label=1)
    >>> plots.calibration(result).get_xlabel()
    'probability given to class 1'
    """
    ax, outcome, points = canvas.axes(ax, (7.0, 4.6)), evaluation.study.outcome, _points(evaluation)
    curves = {}
    for method, style in _line_styles(evaluation).items():
        curves[method] = curve = calibration_curve(outcome.family, points[method])
        ax.plot(curve.predicted, curve.observed, **style)
    own, bins = curves[evaluation.gating], points[evaluation.gating].binned(FEWEST_ROWS)
    ax.scatter(bins.predicted, bins.observed, s=14, color=canvas.BLUE, zorder=4)
    ax.plot(*[own.predicted[[0, -1]]] * 2, color=canvas.GREY, linewidth=0.8, linestyle="--")
    ax.set_ylim(ax.get_ylim())  # the band of a few tasks can be far wider than the curves
    ax.fill_between(own.predicted, own.low, own.high, color=canvas.BLUE, alpha=0.15, linewidth=0)
    across, up = outcome.axis_names
    ax.set(xlabel=across.format(canvas.literal(evaluation.pos_label)), ylabel=up)
    canvas.legend(ax)
    return ax


def decision_curve(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The net benefit of treating the rows whose risk reaches a threshold, for each method.

    Net benefit at threshold t is TP/n − (FP/n) t/(1 − t). It is drawn beside treating all rows
    and treating none.

    Parameters
    ----------
    evaluation : Evaluation
        Of a classifier, with a positive class, or of times to an event.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from tutelage import MetaGPClassifier, datasets, evaluate, plots
    >>> X, y = datasets.make_toy_one(rows_per_task=30, random_state=0)
    >>> result = evaluate(MetaGPClassifier(task="task", random_state=0), X, y, cv=2)
    >>> plots.decision_curve(result).get_ylabel()
    'net benefit'
    """
    require(
        evaluation.pos_label is not None,
        "A decision curve needs classes, one of them against the rest. Name it with pos_label.",
    )
    ax, points = canvas.axes(ax), _points(evaluation)
    events, risks, weights, *_ = points[evaluation.gating]
    highest = float(quantiles(risks, weights, HIGHEST_RISK))
    thresholds = THRESHOLDS * min(1.0, max(1.1 * highest, 0.01))
    for method, style in _line_styles(evaluation).items():
        ax.plot(thresholds, net_benefit(*points[method][:3], thresholds), **style)
    everyone = net_benefit(events, np.ones(len(events)), weights, thresholds)
    ax.plot(thresholds, everyone, color=canvas.GREY, lw=1, linestyle="--", label="treat all")
    ax.axhline(0, color=canvas.GREY, lw=1, linestyle=":", label="treat none")
    top = everyone[0] or 1.0
    ax.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * top, 1.05 * top), ylabel="net benefit")
    event = evaluation.study.outcome.event_name.format(canvas.literal(evaluation.pos_label))
    ax.set_xlabel(f"threshold for the {event}")
    canvas.legend(ax, columns=3)
    return ax


def _points(evaluation: Evaluation) -> Mapping[str, Points]:
    require(evaluation.study.is_scored, f"A curve needs at least {FEWEST_ROWS} rows.")
    return evaluation.study.points


def _styles(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The model is a filled dot, on top; the baselines are hollow, and differ in shape too."""
    own = {"label": "the model", "color": canvas.BLUE, "marker": "o", "ms": 5.5, "zorder": 3}
    looks = zip(evaluation.baselines, cycle(_COLOURS), cycle("sD^vph<"))
    return {evaluation.gating: own} | {
        name: {
            "label": canvas.literal(name),
            "color": colour,
            "marker": m,
            "ms": 4.5,
            "mfc": "none",
        }
        for name, colour, m in looks
    }


def _line_styles(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The model is a thick line; the baselines are thin, and marked now and then."""
    return {
        method: style | {"lw": 2, "marker": ""}
        if method == evaluation.gating
        else style | {"lw": 1, "ms": 3.5, "markevery": (0.03 * number, 0.15)}
        for number, (method, style) in enumerate(_styles(evaluation).items())
    }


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
