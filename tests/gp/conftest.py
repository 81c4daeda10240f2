from dataclasses import dataclass

import numpy as np
import pytest

from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.rows import Observations, TaskRows


@dataclass(frozen=True)
class Problem:
    inputs: np.ndarray
    rows: TaskRows
    signs: np.ndarray
    prior: TaskCovariance
    basis: KernelBasis  # holds every row

    @property
    def observations(self):
        return Observations.of(self.signs[None])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def problem(rng):
    """Four tasks of unequal size, of which one has no rows and one disagrees with the rest."""
    tasks = np.repeat([0, 1, 3], [6, 11, 13])
    inputs = rng.normal(size=(30, 3))
    signs = np.sign(inputs[:, 0] * np.where(tasks == 3, -1, 1) + 0.5 * rng.normal(size=30))
    loadings = np.array([[1.1, 0.9], [1.1, 0.6], [1.1, 0.2], [1.1, -1.4]])
    prior = TaskCovariance.certain(loadings, np.array([0.3, 0.1, 0.5, 0.8]))
    return Problem(
        inputs, TaskRows(tasks, 4), signs, prior, KernelBasis(inputs, np.log([0.8, 1, 1.5]), 0.5)
    )


@pytest.fixture(scope="session")
def differences():
    def differences(function, point, step=1e-5):
        """Central differences of a scalar function, in the shape of the point."""
        moves = step * np.eye(point.size).reshape(-1, *point.shape)
        rises = [function(point + move) - function(point - move) for move in moves]
        return np.reshape(rises, point.shape) / (2 * step)

    return differences
