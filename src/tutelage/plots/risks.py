"""Risk against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tutelage._words import NO_ID_NAME, require
from tutelage.evaluation import Evaluation
from tutelage.evaluation.outcomes.times import ANY_EVENT, incidence_curve
from tutelage.evaluation.tables import FEWEST_ROWS, Study
from tutelage.gp.sampling import spread_positions
from tutelage.models.meta_gp.survival import MetaGPSurvival
from tutelage.outcomes.base import label_cells
from tutelage.outcomes.follow_up import follow_up, times_and_codes
from tutelage.plots import canvas
from tutelage.plots.model import COLOURS
from tutelage.preprocessing.frames import require_aligned

POINTS, MOST_ROWS = 200, 2_000  # of a curve, and of a task over which it is averaged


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
