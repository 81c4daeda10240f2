import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tutelage.gp.sampling import chunks, even_sample, fingerprints, spread_sample


@pytest.mark.parametrize(("rows", "width"), [(0, 5), (1, 5), (1000, 10**9), (100_000, 30)])
def test_chunks_cover_each_row_once(rows, width):
    covered = [row for piece in chunks(rows, width) for row in range(piece.start, piece.stop)]
    assert covered == list(range(rows))


def test_fingerprints_tell_apart_all_rows_of_indicators():
    rows = (np.arange(2**12)[:, None] >> np.arange(12) & 1).astype(float)
    assert np.diff(np.sort(fingerprints(rows))).min() > 1e-8


def test_a_spread_sample_is_typical_and_ignores_the_order_of_the_rows(rng):
    inputs = rng.normal([0, 3, -2], size=(20_000, 3))
    sample = spread_sample(inputs, 1000)
    assert_array_equal(spread_sample(rng.permutation(inputs), 1000), sample)
    assert_allclose([sample.mean(axis=0), sample.std(axis=0)], [[0, 3, -2], [1, 1, 1]], atol=0.1)


def test_an_even_sample_takes_small_groups_whole_and_shares_out_the_rest(rng):
    groups = rng.permutation(np.repeat([0, 1, 2], [3, 100, 1000]))
    chosen = even_sample(groups, 43, rng)
    assert np.bincount(groups[chosen]).tolist() == [3, 20, 20]
    assert np.all(np.diff(chosen) > 0)
