"""From rows to each task's tallies, and from those alone to an evaluation's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tutelage.evaluation.folds import Design, Rows
from tutelage.evaluation.measures import DIFFERENCE, INTERVAL, Measure, Tallies, span
from tutelage.evaluation.methods import Method, Role
from tutelage.evaluation.outcomes import Outcome
from tutelage.evaluation.statistics import Groups
from tutelage.evaluation.statistics.regression import Points
from tutelage.gp.arrays import Array, Indices
from tutelage.preprocessing.tasks import TaskIds

FEWEST_ROWS = 5  # that any figure may be of
ROWS_IN_GROUP = 50  # of merged small tasks, where they fill several


def merge_small_tasks(sizes: Indices, least: Array, greatest: Array) -> Indices:
    """Each task's group, given its rows and the range of its outcomes.

    Every figure is computed from the groups, so none of a small task follows by subtraction. A
    group of small tasks has enough rows, and outcomes that differ, since a total of nothing gives
    each member's. Where it would not, the next smallest tasks join it.
    """
    groups, order = np.arange(len(sizes)), np.argsort(sizes, kind="stable")
    small = order[sizes[order] < FEWEST_ROWS]
    if not len(small):
        return groups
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


def merge_within_parents(
    levels: Sequence[Indices], sizes: Indices, least: Array, greatest: Array
) -> Indices:
    """The same, where `levels` gives each task's ancestor at each level, and last the task itself.

    A level is merged within the groups of the one above, so that no small task follows by
    subtraction from its parent. If all the rows are too few, every group is −1.
    """
    groups = np.zeros(len(sizes), dtype=np.intp)
    if sizes.sum() < FEWEST_ROWS:
        return groups - 1
    for level in levels:
        units = Groups(level, 1.0 * sizes)
        ranges = units.size.astype(np.intp), units.range(least)[0], units.range(greatest)[1]
        outer, inner, count = units.range(1.0 * groups)[0], np.empty(len(units), np.intp), 0
        for own in pd.Series(outer).groupby(outer).indices.values():
            inner[own] = count + merge_small_tasks(*(part[own] for part in ranges))
            count = inner[own].max() + 1
        groups = inner[units.codes]
    return groups


def shared_weights(groups: Indices, rows: Indices, totals: Array) -> Array:
    """Each task's part of its group's total weight, in proportion to its rows.

    A merged task's own weight is never kept: beside the group's weighted total of outcomes, such
    weights would show which tasks had the events. A task of no group has its rows alone.
    """
    in_group = pd.Series(rows).groupby(groups).transform("sum").to_numpy()
    return np.where(groups < 0, rows, totals * (rows / in_group))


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
    # By name: their `rows`, `group` and part of its `weight`; whether the model has `seen` them;
    # and how many `known_parents` they have, outermost first. Under "parents" these are parents.
    tasks: pd.DataFrame
    tallies: Mapping[str, Tallies]  # by method, with an entry for each group
    points: Mapping[str, Points]  # by method
    remarks: tuple[str, ...]  # notes that the tallies cannot give
    folds: int  # none where one fitted model was validated
    fingerprint: str | None  # of that model
    design: Design = field(default_factory=Design)
    inner: "Study | None" = None  # of each task, where this study is by parent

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

    @cached_property
    def new_level(self) -> int | None:
        """Of a validation, the outermost level at which a new parent holds several of the tasks.

        They all share its error, so they are not independent.
        """
        tasks = self.tasks[self.tasks["group"] >= 0]
        for depth in range(self.design.depth if self.design.hold_out is None else 0):
            new = tasks.index[tasks["known_parents"] <= depth]
            if len({self.design.path_at(depth, task) for task in new}) < len(new):
                return depth
        return None

    @cached_property
    def parents(self) -> Groups | None:
        """The groups' parents at that level, which the statistics pool, if there are several."""
        if self.new_level is None:
            return None
        firsts = self.tasks.query("group >= 0").drop_duplicates("group").sort_values("group").index
        paths = np.array([self.design.path_at(self.new_level, task) for task in firsts])
        return Groups(paths, np.ones(len(paths))) if len(set(paths)) > 1 else None

    @property
    def pooled_depth(self) -> int:
        """The level whose groups the statistics pool."""
        return self.design.depth if self.parents is None else self.new_level or 0

    @property
    def pooled_unit(self) -> str:
        return self.design.unit if self.parents is None else "parent"

    @property
    def pooled_count(self) -> int:
        return len(self.tasks if self.parents is None else self.parents)

    def another(self, unit: str = "") -> str:
        """What a prediction interval is for."""
        unit, known = unit or self.pooled_unit, self.tasks["seen"]
        if self.parents is not None:
            known = self.tasks["known_parents"] > self.pooled_depth
        if known.all():
            return f"a known {unit}"
        return f"a {unit} like these" if known.any() or self.design.keeps_tasks else f"a new {unit}"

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
            scores = (score.key for score in self.outcome.scores)
            shown = ["weight", *scores, "observed", "expected"]
            columns = {key: tallies[key] for key in shown}
            for statistic in (*self.outcome.statistics, DIFFERENCE):
                columns |= _with_ends(statistic.key, statistic.estimate(tallies))
            figures = pd.DataFrame(columns).reindex(own).set_axis(own.index)
            frames[method] = self.tasks[["rows"]].join(figures)
        index = pd.MultiIndex.from_product([self.tasks.index, [*frames]], names=["task", "method"])
        return pd.concat(frames).swaplevel().reindex(index)

    @cached_property
    def by_level(self) -> dict[str, pd.DataFrame]:
        """For each level of nested tasks, its groups' sizes, totals and statistics."""
        levels = self.design.levels if self.design.levels[1:] else ()
        return {level: self._at_level(depth) for depth, level in enumerate(levels)}

    def _at_level(self, depth: int) -> pd.DataFrame:
        """A parent has no figures if some of its tasks were merged with another's."""
        if depth == self.design.depth:
            return self.by_task
        if self.inner is not None:
            return self.inner._at_level(depth)
        tasks = self.tasks[self.tasks["group"] >= 0]
        ids = self.design.groups_at(depth, TaskIds(np.arange(len(tasks)), (*tasks.index,)))
        of_task = pd.Series(ids.codes, tasks.index)
        of_group = of_task.groupby(tasks["group"])
        mixed = of_task[of_group.transform("nunique") > 1].to_numpy()
        sizes, frames = tasks[["rows"]].groupby(of_task).sum(), {}
        for method in self.tallies if len(tasks) else ():
            parents = Groups(of_group.first().to_numpy(), np.ones(of_group.ngroups))
            tallies = self.tallies_of(method)
            columns = {key: parents.sum(tallies[key]) for key in ("weight", "observed", "expected")}
            for statistic in (*self.outcome.statistics, DIFFERENCE):
                columns |= _with_ends(statistic.key, statistic.together(tallies, parents))
            figures = pd.DataFrame(columns, parents.keys).drop(index=mixed, errors="ignore")
            frames[method] = sizes.join(figures).set_axis(ids.names)
        index = pd.MultiIndex.from_product([ids.names, [*frames]], names=["task", "method"])
        return pd.concat(frames).swaplevel().reindex(index) if frames else pd.DataFrame(index=index)

    @cached_property
    def heterogeneity(self) -> pd.DataFrame:
        rows = {}
        for method in self.tallies:
            difference = [] if method == self.model else [DIFFERENCE]
            for statistic in (*self.outcome.statistics, *difference):
                if self.parents is None:
                    pooled, used = statistic.pool(self.tallies_of(method))
                    count = int(self._sizes["tasks"][used].sum())
                else:
                    pooled, used = statistic.pool_parents(self.tallies_of(method), self.parents)
                    count = int(used.sum())
                counts = {"tasks": count, "missing": self.pooled_count - count}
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


# The same tables as text, for the terminal and the report alike.


def method_names(study: Study) -> dict[str, str]:
    """What a table calls each method."""
    return {
        name: f"{role}: {name}" if role in ("model", "gating") else name
        for name, role, _ in study.methods
    }


def summary_table(study: Study) -> pd.DataFrame:
    """Each method's difference from the model, and its mean scores."""
    others, spec = study.summary.drop(index=study.model), study.spec(DIFFERENCE)
    columns = {"method": pd.Series(method_names(study))}
    if len(others):
        columns["difference"] = _figures(others["difference"], spec)
        columns[INTERVAL] = _spans(others["difference_low"], others["difference_high"], spec)
    for score in study.outcome.scores:
        columns[score.name] = _figures(study.summary[score.key], study.spec(score))
    return pd.DataFrame(columns, study.summary.index).fillna("")


def pooled_table(study: Study, methods: list[str]) -> pd.DataFrame:
    """The rows of `heterogeneity` for these methods, one statistic after another."""
    parts = []
    for statistic in study.outcome.statistics:
        rows = study.heterogeneity.xs(statistic.key, level="statistic").loc[methods]
        spec = study.spec(statistic)
        columns = {
            "statistic": statistic.name,
            "method": rows.index.map(method_names(study)),
            "pooled": _figures(rows["estimate"], spec),
            INTERVAL: _spans(rows["low"], rows["high"], spec),
            f"at {study.another()}": _spans(rows["new_low"], rows["new_high"], spec),
            "τ": _figures(rows["tau"], spec.lstrip("+")),
            f"{study.pooled_unit}s": _figures(rows["tasks"], ","),
            "missing": _figures(rows["missing"], ","),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def task_table(study: Study, table: pd.DataFrame, name: str) -> pd.DataFrame:
    """The model's figures in `by_task` or a level's table, the largest first, under that `name`."""
    own, loss = table.xs(study.model, level="method"), study.outcome.scores[0]
    own = own.sort_values(["weight", "rows"], ascending=False, kind="stable")
    columns = {"rows": _figures(own["rows"], ",")}
    if not np.allclose(own["weight"].fillna(own["rows"]), own["rows"]):
        columns["weight"] = _figures(own["weight"], ",.1f")
    if study.outcome.totals_meaning:
        is_whole = (own["observed"].dropna() % 1 == 0).all()
        columns["observed"] = _figures(own["observed"], ",.0f" if is_whole else ",.1f")
        columns["expected"] = _figures(own["expected"], ",.1f")
    if loss.key in own:
        columns[loss.name] = _figures(own[loss.key], study.spec(loss))
    for statistic in study.outcome.statistics:
        key, spec = statistic.key, study.spec(statistic)
        ends = _spans(own[f"{key}_low"], own[f"{key}_high"], spec)
        columns[statistic.name] = _figures(own[key], spec) + ends.where(
            ends == "", " (" + ends + ")"
        )
    return pd.DataFrame(columns).rename_axis(name).reset_index(allow_duplicates=True)


def _figures(values: pd.Series, spec: str) -> pd.Series:
    return values.map(lambda value: "" if pd.isna(value) else format(value, spec))


def _spans(low: pd.Series, high: pd.Series, spec: str) -> pd.Series:
    return pd.Series([span(*ends, spec) for ends in zip(low, high, strict=True)], low.index)
