import numpy as np
import pytest

from tutelage import teaching as t


def test_no_scatter_is_added_to_a_scale_that_is_already_too_wide(gaussian_oracle):
    prior, target = (np.zeros(2), 1, 3, np.diag([500, 0.1])), (np.zeros(2), np.eye(2))
    lesson = t.teach(t.NormalInverseWishart(*prior), target, size=6)
    assert lesson.examples.T @ lesson.examples == pytest.approx(np.diag([0, 8.9]), abs=1e-9)
    assert lesson.loss == pytest.approx(gaussian_oracle(*prior, target)(lesson.examples))
    assert lesson.optimal


@pytest.mark.parametrize("size", [1, 2, 4])
def test_fewer_points_than_dimensions(gaussian_oracle, size):
    prior, target = (np.ones(6), 1, 7, 0.1 * np.eye(6)), (np.zeros(6), np.eye(6))
    learner = t.NormalInverseWishart(*prior)
    lesson, published = (
        t.teach(learner, target, size=size, method=m) for m in ("auto", "two_step")
    )
    assert lesson.examples.shape == (size, 6)
    assert lesson.loss == pytest.approx(gaussian_oracle(*prior, target)(lesson.examples))
    assert lesson.lower_bound < lesson.loss <= published.loss + 1e-9


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1e7, 1), (0, np.geomspace(1e-6, 1e6, 12))])
def test_a_gaussian_reaches_its_ideal_wherever_it_lies(shift, unit):
    rng = np.random.default_rng(0)
    cov, units = np.cov(rng.normal(size=(12, 40))), np.outer(unit, unit)
    mean = shift + 0.1 * unit * rng.normal(size=12)
    learner = t.NormalInverseWishart(np.full(12, shift), 1, 13, np.eye(12) * units)
    posterior = t.teach(learner, (mean, cov * units), size=30).posterior
    assert (posterior.mean - mean) / unit == pytest.approx(0, abs=1e-7)
    assert posterior.scale / units == pytest.approx(43 * cov, abs=1e-6)
