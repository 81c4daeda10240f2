from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tutelage.inspection.explanations import MOST_ENUMERATED, Shapley


def by_every_order(function, row, reference, owners):
    """Shapley's definition: a column's mean gain over all the orders in which columns can join."""
    orders = list(permutations(range(owners.max() + 1)))
    values = np.zeros(owners.max() + 1)
    for order in orders:
        rows = reference.copy()
        for column in order:
            before = function(rows).mean()
            rows[:, owners == column] = row[owners == column]
            values[column] += function(rows).mean() - before
    return values / len(orders)


def test_few_columns_are_exact_even_where_they_span_inputs_or_equal_the_reference():
    def function(x):
        return np.tanh(x[:, 0] * x[:, 1] * x[:, 4] + x[:, 2]) + np.maximum(x[:, 3], x[:, 5]) ** 2

    owners = np.array([0, 2, 1, 2, 3, 4])
    rows, reference = np.random.default_rng(0).integers(-1, 2, (2, 6, 6)).astype(float)
    expected = [by_every_order(function, row, reference, owners) for row in rows]
    assert_allclose(
        Shapley(function, function, reference, owners).values(rows), expected, atol=1e-12
    )


@pytest.mark.parametrize("columns", [MOST_ENUMERATED + 1, 30])
def test_sampled_orders_are_exact_for_a_quadratic(columns):
    rng = np.random.default_rng(1)
    Q, (rows, reference) = (
        rng.normal(size=(columns, columns)),
        rng.integers(3, size=(2, 9, columns)),
    )

    def function(x):
        return ((x @ Q) * x).sum(axis=1)

    # Each column gets its step times the gradient halfway between the two rows.
    expected = [np.mean((x - reference) * ((x + reference) @ (Q + Q.T)) / 2, axis=0) for x in rows]
    found = Shapley(function, function, reference, np.arange(columns)).values(rows)
    assert_allclose(found, expected, atol=1e-9)


def test_values_sum_to_the_function_and_not_to_its_stand_in():
    rows, reference = np.random.default_rng(2).normal(size=(2, 5, 12))

    def function(x):
        return np.sin(x[:, :11].sum(axis=1))

    shapley = Shapley(function, lambda x: 1.1 * function(x), reference, np.arange(12))
    values = shapley.values(rows)
    assert_allclose(values.sum(axis=1), function(rows) - function(reference).mean())
    assert not values[:, 11].any()
