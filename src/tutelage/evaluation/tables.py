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
from tutelage.gp.arrays import Array, Indices

FEWEST_ROWS = 5  # that any figure may be of
ROWS_IN_GROUP = 50  # of merged small tasks, where they fill several


def merge_small_tasks(sizes: Indices, least: Array, greatest: Array) -> Indices:
    """Each task's group, given its rows and the range of its outcomes; −1 if all are too few.

    Every figure is computed from the groups, so none of a small task follows by subtraction. A
    group of small tasks has enough rows, and outcomes that differ, since a total of nothing gives
    each member's. Where it would not, the next smallest tasks join it.
    """
    groups, order = np.arange(len(sizes)), np.argsort(sizes, kind="stable")
    small = order[sizes[order] < FEWEST_ROWS]
    if sizes.sum() < FEWEST_ROWS or not len(small):
        return groups if sizes.sum() >= FEWEST_ROWS else np.full(len(sizes), -1)
    count = sizes[small].sum() // ROWS_IN_GROUP
    while count > 1 and any(
        least[small[turn::count]].min() == greatest[small[turn::count]].max()
        for turn in range(count)
    ):
        count //= 2
    if count <= 1:
        enough = np.cumsum(sizes[order]) >= FEWEST_ROWS
        differ = np.minimum.accumulate(least[order]) < np.maximum.accumulate(greatest[order])
        last = max(len(small) - 1, int(enough.argmax()), int(differ.argmax()))
        small, count = order[: last + 1], 1
    groups[small] = len(sizes) + np.arange(len(small)) % count
    return np.unique(groups, return_inverse=True)[1]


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
    """What a validation found, group by group. Every table and sentence is made from this."""

    outcome: Outcome
    methods: tuple[Method, ...]  # the model first
    # By name: their `rows` and `weight`, whether the model has `seen` them, and their `group`.
    tasks: pd.DataFrame
    tallies: Mapping[str, Tallies]  # by method, with an entry for each group
    points: Mapping[str, Points]  # by method
    remarks: tuple[str, ...]  # notes that the tallies cannot give
    folds: int  # none where one fitted model was validated
    fingerprint: str | None  # of that model

    @property
    def model(self) -> str:
        return self.methods[0].name

    @property
    def is_scored(self) -> bool:
        return bool(self.tasks["group"].max() >= 0)

    def named(self, *roles: Role) -> list[str]:
        return [method.name for method in self.methods if method.role in roles]

    def tallies_of(self, method: str) -> Tallies:
        return {**self.tallies[method], **self._sizes}

    def spec(self, measure: Measure) -> str:
        return measure.spec(self.summary.iloc[0, 0])

    @cached_property
    def withheld(self) -> pd.Series:
        """Whether each task lacks figures of its own."""
        groups = self.tasks["group"]
        return groups.duplicated(keep=False) | (groups < 0)

    @cached_property
    def by_task(self) -> pd.DataFrame:
        frames, own = {}, self.tasks["group"].mask(self.withheld, -1)
        for method in self.tallies:
            tallies = self.tallies_of(method)
            shown = [*(score.key for score in self.outcome.scores), "observed", "expected"]
            columns = {key: tallies[key] for key in shown}
            for statistic in (*self.outcome.statistics, DIFFERENCE):
                columns |= _with_ends(statistic.key, statistic.estimate(tallies))
            figures = pd.DataFrame(columns).reindex(own).set_axis(own.index)
            frames[method] = self.tasks[["rows", "weight"]].join(figures)
        index = pd.MultiIndex.from_product([self.tasks.index, [*frames]], names=["task", "method"])
        return pd.concat(frames).swaplevel().reindex(index)

    @cached_property
    def heterogeneity(self) -> pd.DataFrame:
        rows = {}
        for method in self.tallies:
            difference = [] if method == self.model else [DIFFERENCE]
            for statistic in (*self.outcome.statistics, *difference):
                pooled, used = statistic.pool(self.tallies_of(method))
                tasks = int(self._sizes["tasks"][used].sum())
                counts = {"tasks": tasks, "missing": len(self.tasks) - tasks}
                rows[method, statistic.key] = pooled._asdict() | counts
        index = pd.MultiIndex.from_tuples(rows, names=["method", "statistic"])
        return pd.DataFrame(rows.values(), index)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Means over tasks, each with its group's scores, and the pooled difference."""
        keys = [score.key for score in self.outcome.scores]
        by_method = {
            method: pd.DataFrame(tallies)[keys].reindex(self.tasks["group"]).mean()
            for method, tallies in self.tallies.items()
        }
        means = pd.DataFrame(by_method).T.rename_axis("method")
        pooled = self.heterogeneity.reindex([(m, "difference") for m in means.index], fill_value=0)
        return means.assign(**_with_ends("difference", pooled.to_numpy().T))

    @cached_property
    def _sizes(self) -> Tallies:
        """Of each group. Merging tasks averages away all but a `share` of their variance."""
        groups, weights = self.tasks.query("group >= 0")[["group", "weight"]].T.to_numpy()
        tasks, weight, squares = (np.bincount(groups.astype(int), weights**p) for p in range(3))
        return {"tasks": 1.0 * tasks, "weight": 1.0 * weight, "share": squares / weight**2}


def _with_ends(key: str, parts: Sequence[np.ndarray] | np.ndarray) -> dict[str, np.ndarray]:
    return {key: parts[0], f"{key}_low": parts[1], f"{key}_high": parts[2]}
