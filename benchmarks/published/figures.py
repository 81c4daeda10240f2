"""The paper's plots, with its values beside ours."""

from math import ceil
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.published.experiments import Experiment
from benchmarks.published.results import METHODS, SCORES, finished
from benchmarks.published.trials import Correlations
from tutelage.plots import canvas, hinton

COLOURS = dict(
    zip(
        METHODS,
        (canvas.BLACK, canvas.BLUE, canvas.GREEN, canvas.PINK, canvas.ORANGE, canvas.RED),
        strict=True,
    )
)
OURS = {"marker": "o", "markersize": 3, "linewidth": 1.4}
BENEATH = {"linewidth": 3.5, "elinewidth": 1.4}  # Batch often lies exactly on MTL.
PAPER = {"marker": "x", "markersize": 4, "linewidth": 0.9, "linestyle": ":"}
COLUMNS = 2
DPI = 80


def draw_curves(summary: pd.DataFrame, path: Path) -> None:
    """Score against rows per task, with every task a source, in a panel for each table."""
    panels = [(e, score) for e in finished(summary) if e.sources is None for score in e.figures]
    rows = ceil(len(panels) / COLUMNS)
    figure = Figure(figsize=(4.8 * COLUMNS, 0.4 + 2.7 * rows), layout="constrained")
    for place, (experiment, score) in enumerate(panels, start=1):
        ax = canvas.axes(figure.add_subplot(rows, COLUMNS, place))
        _panel(ax, experiment, score, summary.loc[experiment.name, score])
    keys = [Line2D([], [], color=colour, label=method) for method, colour in COLOURS.items()]
    keys += [
        Line2D([], [], color=canvas.GREY, label=label, **style)
        for label, style in (("ours ± standard error", OURS), ("paper", PAPER))
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=DPI)


def _panel(ax: Axes, experiment: Experiment, score: str, results: pd.DataFrame) -> None:
    for method, colour in COLOURS.items():
        if method in results.index.unique("method"):
            curve = results.xs(method, level="method")
            style = OURS | BENEATH if method == "MTL" else OURS
            ax.errorbar(curve.index, curve["ours"], curve["error"], color=colour, **style)
            ax.plot(curve.index, curve["paper"], color=colour, **PAPER)
    ax.set_title(f"{experiment.title} (figure {experiment.figures[score]})", fontsize="medium")
    ax.set(xlabel="rows per task", ylabel=SCORES[score], xticks=experiment.sizes)


def draw_correlations(correlations: Correlations, path: Path) -> None:
    """Hinton diagrams of the mean Kt: a row for each model, and a column for each table."""
    models, tables = (list(dict.fromkeys(keys)) for keys in zip(*correlations, strict=True))
    figure = Figure(figsize=(2.85 * len(tables), 2.8 * len(models)), layout="constrained")
    grid = figure.add_gridspec(len(models), len(tables))
    for (model, data), repeats in correlations.items():
        ax = figure.add_subplot(grid[models.index(model), tables.index(data)])
        hinton(sum(repeats) / len(repeats), ax=ax)
        ax.set_title(f"{data.title}: {model}", fontsize="medium")
    figure.savefig(path, dpi=DPI)
