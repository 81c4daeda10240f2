import numpy as np
import pandas as pd
import pytest

from tutelage.evaluation.rows import Rows


@pytest.fixture
def rows_of():
    def rows(x, targets, tasks, weights=None, exposure=None):
        ones = np.ones(len(tasks))
        weights, exposure = (ones if given is None else given for given in (weights, exposure))
        return Rows(pd.DataFrame(x), np.arange(len(tasks)), tasks, targets, weights, exposure)

    return rows
