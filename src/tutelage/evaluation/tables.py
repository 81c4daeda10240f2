"""From rows to each task's tallies, and from those alone to an evaluation's three tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tutelage.evaluation.measures import DIFFERENCE, Measure, Tallies
from tutelage.evaluation.methods import Method, Role
from tutelage.evaluation.outcomes import Outcome
from tutelage.evaluation.rows import Rows
from tutelage.evaluation.statistics.regression import Points


def tally(outcome: Outcome, tables: Mapping[str, pd.DataFrame], rows: Rows) -> dict[str, Tallies]:
    """Each method's tallies, from its table of the rows. The first method is the model."""
    tasks = rows.by_task()
    tallies: dict[str, Tallies] = {}
    own = outcome.losses(next(iter(tables.values())), rows.targets)
    for method, table in tables.items():
        losses = outcome.losses(table, rows.targets)
        observed, expected = outcome.pairs(table, rows.targets)
        tallies[method] = {
            outcome.scores[0].key: tasks.mean(losses),
            **outcome.tally(table, rows, tasks),
            "observed": tasks.sum(observed),
            "expected": tasks.sum(expected),
            "outcome_variance": tasks.variance(observed),
            "error_variance": tasks.variance(observed - expected),
            "difference": tasks.mean(losses - own),
            "difference_variance": tasks.variance(losses - own),
        }
    return tallies


@dataclass(frozen=True, eq=False)
class Study:
    """What a validation found, task by task. Every table and sentence is made from this."""

    outcome: Outcome
    methods: tuple[Method, ...]  # the model first
    tasks: pd.DataFrame  # by name, their `rows` and `weight`
    tallies: Mapping[str, Tallies]  # by method
    points: Mapping[str, Points]  # by method
    remarks: tuple[str, ...]  # notes that the tallies cannot give
    folds: int

    @property
    def model(self) -> str:
        return self.methods[0].name

    def named(self, *roles: Role) -> list[str]:
        return [method.name for method in self.methods if method.role in roles]

    def tallies_of(self, method: str) -> Tallies:
        return {
            **self.tallies[method],
            "weight": self.tasks["weight"].to_numpy(),
            "share": np.ones(len(self.tasks)),
        }

    def spec(self, measure: Measure) -> str:
        return measure.spec(self.summary.iloc[0, 0])

    @cached_property
    def by_task(self) -> pd.DataFrame:
        frames = {}
        for method in self.tallies:
            tallies = self.tallies_of(method)
            shown = [*(score.key for score in self.outcome.scores), "observed", "expected"]
            columns = {key: tallies[key] for key in shown}
            for statistic in (*self.outcome.statistics, DIFFERENCE):
                columns |= _with_ends(statistic.key, statistic.estimate(tallies))
            frames[method] = self.tasks.assign(**columns)
        index = pd.MultiIndex.from_product([self.tasks.index, [*frames]], names=["task", "method"])
        return pd.concat(frames).swaplevel().reindex(index)

    @cached_property
    def heterogeneity(self) -> pd.DataFrame:
        pooled = {
            (method, statistic.key): statistic.pool(self.tallies_of(method))
            for method in self.tallies
            for statistic in (*self.outcome.statistics, DIFFERENCE)
            if statistic is not DIFFERENCE or method != self.model
        }
        index = pd.MultiIndex.from_tuples(pooled, names=["method", "statistic"])
        return pd.DataFrame(pooled.values(), index)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Means over tasks, and the pooled difference."""
        keys = [score.key for score in self.outcome.scores]
        means = self.by_task.groupby("method", sort=False)[keys].mean()
        pooled = self.heterogeneity.reindex([(m, "difference") for m in means.index], fill_value=0)
        return means.assign(**_with_ends("difference", pooled.to_numpy().T))


def _with_ends(key: str, parts: Sequence[np.ndarray] | np.ndarray) -> dict[str, np.ndarray]:
    return {key: parts[0], f"{key}_low": parts[1], f"{key}_high": parts[2]}
