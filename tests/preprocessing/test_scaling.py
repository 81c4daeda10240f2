from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tutelage.models.records import from_record, to_plain
from tutelage.persistence.schema import Encoder
from tutelage.preprocessing.encoding import Scaling, yeo_johnson


@pytest.mark.parametrize("power", [-1.0, 0.0, 0.6, 1.0, 2.0, 3.0])
def test_the_transform_is_yeo_and_johnsons(power):
    z = np.linspace(-5, 5, 21)
    assert_allclose(yeo_johnson(z, power), stats.yeojohnson(z, power), rtol=1e-7)


@pytest.mark.parametrize("side", [1, -1])
def test_a_skewed_column_comes_out_standard_and_in_order(side):
    values = np.sort(side * np.random.default_rng(0).lognormal(size=5000))
    scaled = Scaling.learn(values, np.ones(len(values)))(values)
    assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=0.02)
    assert abs(stats.skew(scaled)) < abs(stats.skew(values)) / 5
    assert np.all(np.diff(scaled) >= 0)


def test_two_values_lie_as_far_apart_however_rare_one_is():
    even, rare = np.resize([3.0, 8.0], 100), np.repeat([3.0, 8.0], [95, 5])
    assert_allclose(
        Scaling.learn(rare, np.ones(len(rare)))(even), Scaling.learn(even, np.ones(len(even)))(even)
    )


def test_scores_stop_at_the_encoders_own_limit(learn):
    encoder = learn([1.0, 2.0, 3.0]).encoder
    far = np.array([[-1e9], [1e9]])
    assert encoder(far).ravel().tolist() == [-50, 50]
    assert from_record(Encoder(**to_plain(replace(encoder, farthest=7.0))))(far).max() == 7
