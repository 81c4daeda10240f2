"""An evaluation's methods against each other: their scores, calibration and net benefit."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tutelage._words import listed, require
from tutelage.evaluation import Evaluation
from tutelage.evaluation.measures import INTERVAL
from tutelage.evaluation.statistics import quantiles
from tutelage.evaluation.statistics.ranking import net_benefit
from tutelage.evaluation.statistics.regression import Points, calibration_curve
from tutelage.evaluation.tables import FEWEST_ROWS
from tutelage.plots import canvas

THRESHOLDS = np.linspace(0, 1, 401)[:-1]
HIGHEST_RISK = 0.995  # the quantile of the model's risks, past which it treats almost nobody
_COLOURS = (canvas.GREEN, canvas.PINK, canvas.ORANGE, canvas.RED, canvas.BLACK, canvas.GREY)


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
