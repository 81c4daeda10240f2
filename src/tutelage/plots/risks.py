"""Risk against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tutelage._words import NO_ID_NAME, require
from tutelage.evaluation.statistics.censoring import incidence_curve
from tutelage.gp.sampling import spread_positions
from tutelage.models.meta_gp.survival import MetaGPSurvival
from tutelage.outcomes.base import label_cells
from tutelage.outcomes.follow_up import follow_up, times_and_codes
from tutelage.plots import canvas
from tutelage.plots.model import COLOURS
from tutelage.preprocessing.frames import require_aligned

POINTS, MOST_ROWS = 200, 2_000  # of a curve, and of a task over which it is averaged


def risk_curves(
    model: MetaGPSurvival, X: Any, y: Any = None, *, cause: Any = None, ax: Axes | None = None
) -> Axes:
    """The mean predicted risk against time, for the largest tasks of X.

    Parameters
    ----------
    model : fitted MetaGPSurvival
    X : frame or array of shape (rows, columns)
    y : as in `MetaGPSurvival.fit`, optional
        Adds what happened, as dashed steps: Kaplan-Meier's curve, or Aalen-Johansen's for a cause.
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
    require(isinstance(model, MetaGPSurvival), "risk_curves needs a fitted MetaGPSurvival.")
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
        if y is not None:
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
