import numpy as np
from numpy.testing import assert_allclose

from tutelage.gp.training.optimiser import Adam


def test_adam_moves_coordinates_of_very_unequal_steepness_alike():
    adam, point, top = Adam(), np.zeros(2), np.array([1.0, -1.0])
    for rate in np.linspace(0.2, 0.01, 40):
        point += rate * adam.direction(np.array([1.0, 1e4]) * (top - point))
    assert_allclose(point, top, atol=0.05)
