"""Curves over all the held-out rows of an evaluation: calibration, and net benefit."""

import numpy as np
from matplotlib.axes import Axes

from tutelage.evaluation import Evaluation
from tutelage.evaluation.scores import events_and_risks
from tutelage.evaluation.statistics import families
from tutelage.evaluation.statistics.curves import calibration_curve, net_benefit
from tutelage.evaluation.statistics.groups import Groups, quantiles
from tutelage.gp.arrays import Array, require
from tutelage.plots import canvas
from tutelage.plots.methods import line_styles

BINS = 10
THRESHOLDS = np.linspace(0, 1, 401)[:-1]
HIGHEST_RISK = 0.995  # the quantile of the model's risks, past which it treats almost nobody
_FAMILIES = {"classes": families.BINOMIAL, "number": families.NORMAL, "count": families.POISSON}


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
    ax = canvas.axes(ax, (7.0, 4.6))
    tasks = Groups(evaluation.labels.index.codes[1], _weights(evaluation))
    for method, style in line_styles(evaluation).items():
        observed, predicted = _observed_and_predicted(evaluation, method)
        curve = calibration_curve(_FAMILIES[evaluation.outcome], observed, predicted, tasks)
        ax.plot(curve.predicted, curve.observed, **style)
        if method == evaluation.gating:
            own = curve
            dots = _bin_means(observed, predicted, tasks.weights)
            ax.scatter(*dots, s=14, color=canvas.BLUE, zorder=4)
    ax.plot(*[own.predicted[[0, -1]]] * 2, color=canvas.GREY, linewidth=0.8, linestyle="--")
    if evaluation.outcome != "classes":
        ax.set_ylim(ax.get_ylim())  # the band of a few tasks can be far wider than the curves
    ax.fill_between(own.predicted, own.low, own.high, color=canvas.BLUE, alpha=0.15, linewidth=0)
    if evaluation.outcome == "classes":
        positive = evaluation.pos_label
        subject = "the predicted class" if positive is None else f"class {canvas.literal(positive)}"
        ax.set(xlabel=f"probability given to {subject}", ylabel="share of rows that have it")
    else:
        ax.set(xlabel="predicted mean", ylabel="mean outcome")
    canvas.legend(ax)
    return ax


def decision_curve(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """The net benefit of treating the rows whose risk reaches a threshold, for each method.

    Net benefit at threshold t is TP/n − (FP/n) t/(1 − t). It is drawn beside treating all rows
    and treating none.

    Parameters
    ----------
    evaluation : Evaluation
        Of a classifier, with a positive class.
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
    require(evaluation.outcome == "classes", "A decision curve needs classes, not numbers.")
    require(
        evaluation.pos_label is not None,
        "A decision curve is about one class against the rest. Give evaluate a pos_label.",
    )
    ax, weights = canvas.axes(ax), _weights(evaluation)
    events, risks = _observed_and_predicted(evaluation, evaluation.gating)
    highest = float(quantiles(risks, weights, HIGHEST_RISK))
    thresholds = THRESHOLDS * min(1.0, max(1.1 * highest, 0.01))
    for method, style in line_styles(evaluation).items():
        _, risks = _observed_and_predicted(evaluation, method)
        ax.plot(thresholds, net_benefit(events > 0, risks, weights, thresholds), **style)
    everyone = net_benefit(events > 0, np.ones(len(events)), weights, thresholds)
    ax.plot(thresholds, everyone, color=canvas.GREY, lw=1, linestyle="--", label="treat all")
    ax.axhline(0, color=canvas.GREY, lw=1, linestyle=":", label="treat none")
    top = everyone[0] or 1.0
    ax.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * top, 1.05 * top), ylabel="net benefit")
    ax.set_xlabel(f"threshold for the probability of class {canvas.literal(evaluation.pos_label)}")
    canvas.legend(ax, columns=3)
    return ax


def _weights(evaluation: Evaluation) -> Array:
    """A row that several folds hold out shares its weight among them."""
    rows = evaluation.labels.index.codes[2]
    weights = 1.0 if evaluation.weights is None else evaluation.weights.to_numpy()
    return np.asarray(weights / np.bincount(rows)[rows])


def _observed_and_predicted(evaluation: Evaluation, method: str) -> tuple[Array, Array]:
    if evaluation.outcome != "classes":
        predicted = evaluation.predictions[method]["prediction"]
        return evaluation.labels.to_numpy(float), predicted.to_numpy(float)
    table, positive = evaluation.probabilities[method], evaluation.pos_label
    labels = table.columns.get_indexer(evaluation.labels)
    column = None if positive is None else table.columns.get_loc(positive)
    events, risks = events_and_risks(table.to_numpy(), labels, column)
    return events.astype(float), risks


def _bin_means(observed: Array, predicted: Array, weights: Array) -> tuple[Array, Array]:
    edges = quantiles(predicted, weights, np.arange(1, BINS) / BINS)
    bins = Groups(np.searchsorted(edges, predicted), weights)
    return bins.mean(predicted), bins.mean(observed)
