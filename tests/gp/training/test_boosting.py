import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor

from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows
from tutelage.gp.training.boosting import BINS, DEPTH, LEAST_LEAF, Binned, Booster, grow_tree
from tutelage.gp.training.sources import Sources


@pytest.mark.parametrize("rows", [15, 40, 600])
@pytest.mark.parametrize("outputs", [1, 3])
def test_with_a_bin_for_each_value_a_tree_divides_the_rows_as_scikit_learns_does(rows, outputs):
    rng = np.random.default_rng(rows)
    inputs, weights = rng.integers(0, [2, 7, 100, 1], (rows, 4)), rng.uniform(0.1, 3, rows)
    targets = rng.normal(size=(outputs, rows)) + (inputs[:, 2] > 30) * inputs[:, 0]
    binned, allowed = Binned.of(inputs), np.ones((2**DEPTH - 1, 4), bool)
    chosen, bins, _ = grow_tree(
        binned.codes, binned.all_cuts(np.arange(4)), targets, weights, allowed
    )
    ours = binned.leaves(chosen, bins)
    tree = DecisionTreeRegressor(max_depth=DEPTH, min_samples_leaf=LEAST_LEAF, random_state=0)
    theirs = tree.fit(inputs, targets.T, weights).apply(inputs)
    assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_many_values_get_bins_of_about_equal_size():
    sizes = np.bincount(Binned.of(np.random.default_rng(0).lognormal(size=(12_800, 1))).codes[0])
    assert len(sizes) == BINS
    assert_allclose(sizes, 100, atol=1)


def test_a_cut_between_neighbouring_floats_sends_rows_as_it_did_when_grown():
    # Half way between these two rounds up to the second, in single precision.
    low = np.nextafter(np.float32(1000), np.float32(2000))
    inputs = np.resize([low, np.nextafter(low, np.float32(2000))], (100, 1))
    signs = np.resize([-1.0, 1.0], (1, 100))
    sample = Sources.of_all(inputs, TaskRows(np.zeros(100, int), 1), Observations.of(signs))
    given = sample, Binned.of(inputs), np.arange(100), np.random.default_rng(0)
    booster = Booster(Probit(), np.ones(1), *given)
    booster.add_tree()
    assert np.ptp(booster.scores) > 0.1
    assert_allclose(booster.first(1).total(inputs).T, booster.scores, atol=1e-6)
