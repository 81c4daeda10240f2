import numpy as np
import pandas as pd
import pytest

from tutelage.outcomes.classes import Classes
from tutelage.preprocessing.training import read_training


@pytest.fixture
def learn():
    """The encoder of a table with one feature, `x`, whose cells each of four sites has."""

    def encoder(cells, sites=None):
        x = pd.Series(cells) if sites is not None else pd.concat([pd.Series(cells)] * 4)
        sites = np.repeat(list("abcd"), len(cells)) if sites is None else sites
        X = pd.DataFrame({"site": sites, "x": x.reset_index(drop=True)})
        return read_training(Classes, X, np.arange(len(X)) % 2, "site").table

    return encoder


@pytest.fixture
def rows():
    """Later rows of that table."""
    return lambda cells, index=None: pd.DataFrame({"site": "new", "x": cells}, index=index)
