"""A weight of k means k copies of the row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tutelage.outcomes.classes import Classes
from tutelage.preprocessing.training import read_training
from tutelage.preprocessing.weights import (
    random_copies,
    read_weights,
    spaced_copies,
    spaced_copies_by_task,
)

ROWS = pd.Index(["p", "q", "r"])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], r"'sample_weight', row 'q', holds -2, but a weight cannot be negative"),
        ([1, 1, np.nan], r"row 'r'.*every row needs a weight"),
        ([1, None, 1], r"row 'q'.*every row needs a weight"),
        (pd.Series([1, pd.NA, 1], dtype="Int64", name="n"), r"'n', row 'q'.*needs a weight"),
        ([np.inf, 1, 1], r"row 'p'.*cannot be infinite"),
        ([1, "heavy", 1], r"row 'q', holds 'heavy', but a weight must be a number"),
        ([1, 1e30, 1], r"row 'q'.*counts copies"),
        ([0, 0, 0], r"Every weight.*is zero"),
        ([1, 1], r"3 rows, but there are 2 weights"),
        (np.ones((3, 2)), r"shape is \(3, 2\)"),
    ],
)
def test_a_wrong_weight_is_named(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, ROWS)


def test_booleans_are_weights_and_the_given_array_is_left_alone():
    given = np.array([1e-20, 1.0, 2.0])
    assert read_weights([True, False, True], ROWS).tolist() == [1, 0, 1]
    assert read_weights(given, ROWS).tolist() == [0, 1, 2]
    assert given[0] == 1e-20


@pytest.mark.parametrize("size", [7, 500])
def test_samples_are_those_of_the_repeated_rows(size):
    weights = np.random.default_rng(0).integers(1, 6, 40)
    repeated = np.repeat(np.arange(40), weights)
    ones = np.ones(len(repeated))
    assert_array_equal(spaced_copies(1.0 * weights, size), repeated[spaced_copies(ones, size)])
    drawn = [random_copies(w, size, np.random.default_rng(1)) for w in (1.0 * weights, ones)]
    assert_array_equal(drawn[0], repeated[drawn[1]])


def test_each_task_gives_its_own_spaced_copies_however_light_it_is():
    rng = np.random.default_rng(0)
    tasks = [1e9 * rng.random(5), 1e-12 * rng.uniform(1, 2, 9), np.array([2.0, 1.0]), np.ones(41)]
    starts = np.cumsum([0, *map(len, tasks)])
    rows, counts = spaced_copies_by_task(np.concatenate(tasks), starts, 16)
    expected = [start + spaced_copies(own, 16) for start, own in zip(starts, tasks, strict=False)]
    assert_array_equal(counts, [16, 9, 3, 16])
    assert_array_equal(rows, np.concatenate(expected))


def test_merging_counts_the_equal_rows_of_each_task():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.integers(3, size=200), "x": rng.choice([1, 2, np.nan], 200)})
    y = rng.integers(2, size=200)
    merged = read_training(Classes, X, y, "t").merged()
    found = pd.DataFrame({"t": merged.tasks, "x": next(merged.columns()), "y": merged.labels})
    expected = X.assign(y=y).value_counts(dropna=False).sort_index()
    assert found.assign(n=merged.weights).sort_values(["t", "x", "y"])["n"].tolist() == [*expected]
    assert found["t"].is_monotonic_increasing


def test_weights_that_sum_to_one_are_noticed():
    with pytest.warns(UserWarning, match="100 rows sum to 1. They count as copies"):
        read_training(
            Classes, np.arange(100.0)[:, None], np.arange(100) % 2, None, np.full(100, 0.01)
        )
