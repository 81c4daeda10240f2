"""The three tables of an evaluation: by task, pooled over tasks, and the summary."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tutelage.evaluation.measures import MEASURES, SCORES, STATISTICS
from tutelage.evaluation.rows import Kind
from tutelage.evaluation.scores import Scored
from tutelage.evaluation.statistics.estimates import Estimates, student_quantile
from tutelage.evaluation.statistics.groups import Groups
from tutelage.evaluation.statistics.pooling import pool

_VARIANCE = "_variance"


class Tables(NamedTuple):
    by_task: pd.DataFrame
    heterogeneity: pd.DataFrame
    summary: pd.DataFrame


def tabulate(
    scored: Mapping[str, Scored], trials: Groups, names: Sequence[str], kind: Kind
) -> Tables:
    """The first method is the model. A trial's key is fold × tasks + task.

    A task that several folds hold out gets the mean of their figures.
    """
    own, *_ = scored
    tasks = trials.keys % len(names)
    frames = {
        method: _by_trial(result, scored[own], trials).groupby(tasks).mean()
        for method, result in scored.items()
    }
    pooled = {
        (method, name): pool(
            frame[name].to_numpy(), frame[name + _VARIANCE].to_numpy(), MEASURES[name].scale
        )
        for method, frame in frames.items()
        for name in (*STATISTICS[kind], *(["difference"] if method != own else []))
    }
    index = pd.MultiIndex.from_tuples(pooled, names=["method", "statistic"])
    heterogeneity = pd.DataFrame(pooled.values(), index)

    by_task = pd.concat(frames).swaplevel().sort_index(level=0, sort_remaining=False)
    by_task = by_task.rename(index=dict(enumerate(names)), level=0).rename_axis(["task", "method"])
    by_task = by_task.loc[:, ~by_task.columns.str.endswith(_VARIANCE)].astype({"rows": int})
    return Tables(by_task, heterogeneity, _summarise(by_task, heterogeneity, SCORES[kind]))


def _by_trial(method: Scored, model: Scored, trials: Groups) -> pd.DataFrame:
    columns = {"rows": np.bincount(trials.codes), **method.scores, "weight": trials.size}
    # A small task's own variance is no guide, so a row's is taken from all tasks.
    differences = method.losses - model.losses
    variance = trials.within_variance(differences) / trials.size
    difference = Estimates.normal(trials.mean(differences), variance)
    for name, estimates in {**method.statistics, "difference": difference}.items():
        suffixes = ("", "_low", "_high", _VARIANCE)
        columns |= {name + suffix: part for suffix, part in zip(suffixes, estimates, strict=True)}
    return pd.DataFrame(columns)


def _summarise(
    by_task: pd.DataFrame, heterogeneity: pd.DataFrame, scores: Sequence[str]
) -> pd.DataFrame:
    """Means over tasks, and the difference twice: with tasks counted equally, and weighted."""
    by_method = by_task.groupby("method", sort=False)
    differences = by_method["difference"]
    mean = differences.mean()
    margin = student_quantile(differences.size() - 1) * differences.sem()
    weighted = heterogeneity.xs("difference", level="statistic").reindex(mean.index, fill_value=0)
    columns = {
        "difference": mean,
        "difference_low": mean - margin,
        "difference_high": mean + margin,
        "weighted_difference": weighted["estimate"],
        "weighted_difference_low": weighted["low"],
        "weighted_difference_high": weighted["high"],
    }
    return by_method[list(scores)].mean().assign(**columns)
