"""The finding of an evaluation, in plain sentences."""

import pandas as pd

from tutelage.evaluation.baselines import BASELINES
from tutelage.evaluation.scores import CONFIDENCE, interval_text

FEWEST_TASKS = 5


def judge(summary: pd.DataFrame, gating: str, n_tasks: int) -> tuple[str | None, str]:
    """Name the winning method, if there is one, and say why.

    The model wins only if its interval against every baseline excludes zero. A baseline need
    only beat the model.
    """
    baselines = summary.loc[list(BASELINES)].sort_values("log_loss", kind="stable")
    ahead = baselines.index[baselines["difference_high"] < 0]
    unbeaten = baselines.index[baselines["difference_low"] <= 0]
    best = baselines.index[0]
    held_out = f"over {n_tasks:,} held-out tasks"

    def figures(rival: str) -> str:
        own, other = summary.loc[[gating, rival], "log_loss"]
        return f"the model's mean log loss is {own:.3f}, against {other:.3f} for {rival}"

    def with_interval(rival: str) -> str:
        gain = interval_text(summary.loc[rival])
        return f"{figures(rival)} ({CONFIDENCE:.0%} interval for the model's gain: {gain})"

    if n_tasks < FEWEST_TASKS:
        reason = f"{n_tasks} tasks are too few to name a winner, which takes {FEWEST_TASKS}"
        return None, f"{reason}: {figures(best)}."
    if len(ahead):
        finding = f"Pooling is better here, as {ahead[0]} beats the model {held_out}"
        return ahead[0], f"{finding}: {with_interval(ahead[0])}."
    if len(unbeaten):
        return None, f"There is no clear winner {held_out}: {with_interval(unbeaten[0])}."
    return gating, f"The model beats every pooled baseline {held_out}: {with_interval(best)}."


def better_rule(summary: pd.DataFrame, gating: str, n_tasks: int) -> list[str]:
    """A note on the gating rule that clearly beats the model's own, if one does."""
    rules = summary.drop(index=list(BASELINES))
    ahead = rules.loc[rules["difference_high"] < 0, "log_loss"]
    if n_tasks < FEWEST_TASKS or ahead.empty:
        return []
    return [
        f"The gating rule {ahead.idxmin()!r} beats the model's own, {gating!r}, with log loss "
        f"{ahead.min():.3f}. It was picked on these same tasks, so expect a little less of it."
    ]
