"""The scores of an evaluation, method against method."""

import numpy as np
from matplotlib.axes import Axes

from tutelage._words import listed
from tutelage.evaluation import Evaluation
from tutelage.evaluation.findings.verdict import INTERVAL
from tutelage.evaluation.measures import MEASURES, SCORES
from tutelage.gp.arrays import require
from tutelage.plots import canvas
from tutelage.plots.methods import styles

_BETTER = dict.fromkeys(("accuracy", "auc", "average_precision"), "higher is better") | {
    "coverage": "0.9 is right",
    "width": "lower is sharper",
}


def task_scores(evaluation: Evaluation, *, score: str = "log_loss", ax: Axes | None = None) -> Axes:
    """Each held-out task's score, for the model and the baselines.

    Parameters
    ----------
    evaluation : Evaluation
    score : str, default="log_loss"
        One of the five scores of ``evaluation.summary``. For a regressor the default means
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
    scores = SCORES[evaluation.outcome]
    score = scores[0] if score == "log_loss" else score
    require(score in scores, f"score must be one of {listed(scores)}, not {score!r}.")
    looks, name = styles(evaluation), MEASURES[score].name
    table = evaluation.by_task[score].unstack("method")[list(looks)].dropna()
    require(len(table), f"No task has an {name}: each has one class only.")
    table = table.sort_values(evaluation.gating, kind="stable")
    ax = canvas.axes(ax, canvas.list_size(len(table)))
    lines = np.arange(len(table))
    ax.hlines(lines, table.min(axis=1), table.max(axis=1), color=canvas.FAINT, zorder=1)
    for method, style in looks.items():
        ax.plot(table[method], lines, linestyle="", **style)
    canvas.name_ticks(ax.yaxis, table.index)
    ax.set(xlabel=f"{name} ({_BETTER.get(score, 'lower is better')})", ylabel="held-out task")
    ax.grid(axis="x", color=canvas.FAINT)
    canvas.legend(ax)
    return ax


def differences(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Each other method's loss minus the model's: the weighted difference, with its interval.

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
    ax = canvas.axes(ax, canvas.list_size(len(others)))
    lines = np.arange(len(others))
    colours = [canvas.RED if name in evaluation.baselines else canvas.GREY for name in others.index]
    ends = others["weighted_difference_low"], others["weighted_difference_high"]
    ax.axvline(0, color=canvas.BLUE)
    ax.hlines(lines, *ends, colors=colours)
    ax.scatter(others["weighted_difference"], lines, color=colours, zorder=3)
    canvas.name_ticks(ax.yaxis, others.index)
    ax.locator_params(axis="x", nbins=6)
    loss = MEASURES[SCORES[evaluation.outcome][0]].name
    ax.set_xlabel(f"difference in {loss} (method minus model), with its {INTERVAL}")
    return ax
