import numpy as np
import pytest

from tutelage.gp.coupled.evidence import SignedRows


@pytest.fixture
def sources():
    """Three tasks of unequal size, in no order, which differ in their inputs and their labels."""
    rng = np.random.default_rng(0)
    tasks = rng.permutation(np.repeat([0, 1, 2], [7, 10, 13]))
    inputs = rng.normal(size=(30, 2)) + np.array([[-1, 0], [1, 0], [0, 1]])[tasks]
    signs = np.sign(inputs[:, 1] * np.array([1, 1, -1])[tasks] + 0.3 * rng.normal(size=30))
    return SignedRows(inputs, tasks, signs)
