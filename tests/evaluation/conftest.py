import numpy as np
import pandas as pd
import pytest

from tutelage.evaluation.folds import Rows
from tutelage.evaluation.methods import Method
from tutelage.evaluation.tables import Study, tally


@pytest.fixture(scope="session")
def rows_of():
    def rows(x, targets, tasks, weights=None, exposure=None):
        ones = np.ones(len(tasks))
        weights, exposure = (ones if given is None else given for given in (weights, exposure))
        return Rows(pd.DataFrame(x), np.arange(len(tasks)), tasks, targets, weights, exposure)

    return rows


@pytest.fixture(scope="session")
def study_of(rows_of):
    """The study of one method, named "own", from its distribution for each row."""

    def study(outcome, distribution, targets, tasks, weights=None, exposure=None):
        rows = rows_of(targets, targets, np.asarray(tasks), weights, exposure)
        tallies = tally(outcome, {"own": outcome.tabulate(distribution, targets)}, rows)
        groups = rows.by_task()
        sizes = pd.DataFrame({"rows": np.bincount(groups.codes), "weight": groups.size})
        tasks = sizes.assign(group=sizes.index, seen=False, known_parents=0).rename("t{}".format)
        return Study(outcome, (Method("own", "model", ""),), tasks, tallies, {}, (), 2, None)

    return study
