"""Figures of an evaluation."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.calibration import calibration_curve

from tutelage._words import listed
from tutelage.evaluation import Evaluation
from tutelage.evaluation.baselines import BASELINES
from tutelage.evaluation.scores import CONFIDENCE, SCORES
from tutelage.gp.arrays import require
from tutelage.plots import canvas

CALIBRATION_BINS = 10


def task_scores(evaluation: Evaluation, *, score: str = "log_loss", ax: Axes | None = None) -> Axes:
    """Each held-out task's score, for the model and the pooled baselines.

    `score` is a column of ``evaluation.by_task``. Tasks that lack it are left out.
    """
    require(score in SCORES, f"score must be one of {listed(SCORES)}, not {score!r}.")
    styles = _styles(evaluation)
    table = evaluation.by_task[score].unstack("method")[list(styles)].dropna()
    require(len(table), f"No task has an {SCORES[score]}: each has one class only.")
    table = table.sort_values(evaluation.gating, kind="stable")
    ax = canvas.axes(ax, canvas.list_size(len(table)))
    lines = np.arange(len(table))
    ax.hlines(lines, table.min(axis=1), table.max(axis=1), color=canvas.FAINT, zorder=1)
    for method, style in styles.items():
        ax.plot(table[method], lines, linestyle="", **style)
    canvas.name_ticks(ax.yaxis, table.index)
    better = "lower" if score in ("log_loss", "brier") else "higher"
    ax.set(xlabel=f"{SCORES[score]} ({better} is better)", ylabel="held-out task")
    ax.grid(axis="x", color=canvas.FAINT)
    canvas.legend(ax)
    return ax


def differences(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """Each other method's log loss minus the model's, with its paired interval over tasks."""
    others = evaluation.summary.drop(index=evaluation.gating)
    ax = canvas.axes(ax, canvas.list_size(len(others)))
    lines = np.arange(len(others))
    colours = [canvas.RED if method in BASELINES else canvas.GREY for method in others.index]
    ax.axvline(0, color=canvas.BLUE)
    ax.hlines(lines, others["difference_low"], others["difference_high"], colors=colours)
    ax.scatter(others["difference"], lines, color=colours, zorder=3)
    canvas.name_ticks(ax.yaxis, others.index)
    ax.set_xlabel(f"log loss minus the model's, with its {CONFIDENCE:.0%} interval")
    return ax


def calibration(evaluation: Evaluation, *, ax: Axes | None = None) -> Axes:
    """How often held-out rows have a class, against the probability that they were given.

    The class is the positive one, or failing that each row's most probable. Each point stands
    for about a tenth of the rows.
    """
    ax = canvas.axes(ax)
    ax.axline((0, 0), slope=1, color=canvas.GREY, linewidth=0.8, linestyle="--")
    positive = evaluation.pos_label
    for method, style in _styles(evaluation).items():
        table = evaluation.probabilities[method]
        columns = table.columns.get_indexer
        claimed = table.to_numpy().argmax(axis=1) if positive is None else columns([positive])
        given = table.to_numpy()[np.arange(len(table)), claimed]
        observed, predicted = calibration_curve(
            columns(evaluation.labels) == claimed,
            np.clip(given, 0, 1),  # a sum of weighted experts can pass one by a rounding error
            pos_label=True,
            n_bins=CALIBRATION_BINS,
            strategy="quantile",
        )
        ax.plot(predicted, observed, linewidth=1, **style)
    subject = "the predicted class" if positive is None else f"class {canvas.literal(positive)}"
    ax.set(xlabel=f"probability given to {subject}", ylabel="share of rows that have it")
    canvas.legend(ax)
    return ax


def _styles(evaluation: Evaluation) -> dict[str, dict[str, Any]]:
    """The model is a filled dot, on top; the baselines are hollow, and differ in shape too."""
    own = {"label": "the model", "color": canvas.BLUE, "marker": "o", "ms": 5.5, "zorder": 3}
    looks = zip(BASELINES, (canvas.GREEN, canvas.PINK, canvas.ORANGE), "sD^", strict=True)
    return {evaluation.gating: own} | {
        name: {"label": name, "color": colour, "marker": marker, "ms": 4.5, "mfc": "none"}
        for name, colour, marker in looks
    }
