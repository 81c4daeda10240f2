import numpy as np
import pytest
from numpy.testing import assert_allclose

from tutelage.gp import sampling
from tutelage.gp.bases.trees import Trees


def random_trees(count, depth, latents, rng):
    shape = count, 2**depth - 1
    leaves = rng.normal(size=(count, 2**depth, latents))
    return Trees(rng.integers(4, size=shape), rng.integers(-1, 2, shape).astype(float), leaves)


def walked(trees, row):
    total = 0.0
    for inputs, cuts, leaves in zip(trees.inputs, trees.cuts, trees.leaves, strict=True):
        node = 0
        while node < len(cuts):
            node = 2 * node + 1 + (row[inputs[node]] > cuts[node])
        total = total + leaves[node - len(cuts)]
    return total


@pytest.mark.parametrize(("depth", "latents"), [(1, 1), (4, 1), (8, 3)])
def test_the_total_is_that_of_walking_each_tree(depth, latents, rng, monkeypatch):
    monkeypatch.setattr(sampling, "CHUNK_CELLS", 200)
    trees, inputs = random_trees(7, depth, latents, rng), rng.integers(-2, 3, (150, 4)) * 1.0
    assert_allclose(trees.total(inputs), [walked(trees, row) for row in inputs])


def test_the_mean_of_ensembles_predicts_the_mean(rng):
    ensembles, inputs = [random_trees(3, 2, 2, rng) for _ in range(3)], rng.normal(size=(9, 4))
    expected = np.mean([trees.total(inputs) for trees in ensembles], axis=0)
    assert_allclose(Trees.mean(ensembles).total(inputs), expected)


def test_a_tree_with_a_leaf_missing_is_refused(rng):
    trees = random_trees(2, 3, 1, rng)
    with pytest.raises(ValueError, match="not whole"):
        Trees(trees.inputs, trees.cuts, trees.leaves[:, 1:])
