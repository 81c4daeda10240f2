"""What a learner, or each pupil of a class, believes before and after a lesson, as a table."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tutelage.cli.teach.run import Setting
from tutelage.teaching import NaiveBayes
from tutelage.teaching.learners.base.finite import FiniteLearner

# SciPy stops short of a quantile that overflows, somewhere past this.
UNBOUNDED = 1e100


def belief_table(setting: Setting, posterior: Any) -> pd.DataFrame:
    """A row for each number of the target, or for each model or concept; and for each pupil."""
    if setting.pupils is None:
        return _of_one(setting, setting.learner, posterior)
    pairs = zip(setting.learner.learners, posterior.learners, strict=True)
    frames = [_of_one(setting, *pair) for pair in pairs]
    return pd.concat(frames, keys=setting.pupils, names=["pupil"]).reset_index("pupil")


@np.errstate(all="ignore")  # a vague prior may have no mean, and no finite interval
def _of_one(setting: Setting, prior: Any, posterior: Any) -> pd.DataFrame:
    states = {"prior": prior, "posterior": posterior}
    if isinstance(prior, FiniteLearner):
        places = np.arange(len(prior.probabilities))
        columns = {state: learner.probabilities for state, learner in states.items()}
        names, certain = setting.columns.names or places, 1.0 * (places == setting.target)
        return pd.DataFrame({"parameter": names, "target": certain, **columns})
    frames = []
    for pair in zip(*(each.marginals(setting.target) for each in states.values()), strict=True):
        name, target, _ = pair[0]
        part = {"parameter": _labels(setting, name, np.shape(target)), "target": np.ravel(target)}
        for state, (_, _, belief) in zip(states, pair, strict=True):
            part[state] = np.nan_to_num(np.ravel(belief.mean()), nan=np.nan, posinf=np.nan)
            ends = np.reshape(belief.interval(0.95), (2, -1))
            ends = np.where(np.abs(ends) > UNBOUNDED, ends * np.inf, ends)
            part[f"{state}_low"], part[f"{state}_high"] = ends
        frames.append(pd.DataFrame(part))
    return pd.concat(frames, ignore_index=True)


def _labels(setting: Setting, part: str, shape: tuple[int, ...]) -> list[str]:
    """Such as 'mean height', or 'word spam free'; numbers stand in for missing names."""
    names, columns = setting.columns.names, [column.name for column in setting.columns.each]
    if not shape:
        return [f"{part} {names[-1]}" if names else part]
    by_column = len(columns) > 1 and not isinstance(setting.one_learner, NaiveBayes)
    first = names or (columns[: shape[0]] if by_column else range(shape[0]))
    places = product(first, *(columns[:words] for words in shape[1:]))
    return [" ".join(map(str, (part, *place))) for place in places]
