import numpy as np
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import RBF

from tutelage.inspection.novelty import distance_to_blends, embed

TRIANGLE = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])


def test_products_of_waves_approach_the_kernel():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(6, 3))
    waves = embed(inputs, rng.normal(0, 1 / 1.5, (3, 50_000)))
    assert_allclose(waves @ waves.T, RBF(1.5)(inputs), atol=0.015)


def test_the_distance_is_to_the_nearest_corner_or_edge_and_nothing_inside():
    points = np.array([[-3.0, -4.0], [1.0, 1.0], [0.4, -2.0], [0.2, 0.3]])
    assert_allclose(distance_to_blends(points, TRIANGLE), [5, np.sqrt(0.5), 2, 0], atol=1e-3)


def test_a_barred_source_takes_no_part():
    found = distance_to_blends(TRIANGLE, TRIANGLE, np.eye(3, dtype=bool))
    assert_allclose(found, [np.sqrt(0.5), 1, 1], atol=1e-3)
