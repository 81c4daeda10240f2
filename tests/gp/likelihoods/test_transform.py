import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from tutelage.gp.likelihoods.transform import Transform

# A pile of zeros, a pile at 2, and no ceiling.
PILED = Transform(np.array([0.0, 1, 1.5, 2]), np.array([0.0, 2, 2, 7]), has_floor=True)


def test_a_label_is_the_scores_that_give_it():
    lower, upper = PILED.interval(np.array([-3.0, 0, 1, 2, 12]))
    assert_allclose(lower, [-np.inf, -np.inf, 0.5, 1, 2.5])
    assert_allclose(upper, [0, 0, 0.5, 1.5, 2.5])
    assert_allclose(PILED(upper), [0, 0, 1, 2, 12])


@pytest.mark.parametrize(("centre", "deviation"), [(-3.0, 0.8), (1.2, 0.1), (4.0, 2.0)])
def test_the_mean_is_the_integral(centre, deviation):
    def part(score):
        return PILED(np.array(score)) * norm.pdf(score, centre, deviation)

    expected = quad(part, -20, 25, points=PILED.scores, epsabs=1e-12)[0]
    assert PILED.mean(np.array([centre]), np.array([deviation])) == pytest.approx(expected)


def test_many_knots_on_an_exponential_give_the_lognormals_mean():
    scores = np.linspace(-10, 10, 5_000)
    found = Transform(scores, np.exp(scores)).mean(np.array([0.3]), np.array([0.9]))
    assert found == pytest.approx(np.exp(0.3 + 0.81 / 2), rel=1e-5)
