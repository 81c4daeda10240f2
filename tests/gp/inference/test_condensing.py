"""Against Bayesian linear regression in closed form."""

import numpy as np
import pytest

from tutelage.gp.inference.condensing import Typical, under_pseudo_labels
from tutelage.gp.inference.gaussians import Gaussians


def regression(rng, labels, noise, fall=0.6):
    """The exact mean and covariance, those under pseudo-labels, and other rows."""
    scales = fall ** np.arange(12)
    phi, others = (rng.normal(size=(rows, 12)) * scales for rows in (labels, 400))
    y = phi @ rng.normal(size=12) + rng.normal(0, noise, labels)
    V = np.linalg.inv(np.eye(12) + phi.T @ phi / noise**2)
    mean, one = V @ phi.T @ y / noise**2, np.ones(1)
    prior = Gaussians(np.zeros((1, 1, 12)), np.eye(12)[None, None], np.arange(1), one[None], one)
    precisions, typical = np.full((1, labels), noise**-2), Typical(others, np.full(400, 1 / 400))
    kept = under_pseudo_labels(prior, mean[None, None], one, phi, precisions, typical)
    return (mean, V), (kept.means[0, 0], kept.covariances[0, 0]), others


@pytest.mark.parametrize(("labels", "noise"), [(4, 1.0), (20, 1.0), (200, 1.0), (30, 1e-3)])
def test_predictions_stay_well_within_the_exact_doubt_and_keep_its_size(labels, noise, rng):
    (mean, V), (kept_mean, kept_V), rows = regression(rng, labels, noise)
    doubt, kept_doubt = (np.sum(rows @ each * rows, axis=1).mean() for each in (V, kept_V))
    assert np.mean((rows @ (kept_mean - mean)) ** 2) < 0.1 * doubt
    assert kept_doubt == pytest.approx(doubt, rel=0.35)


def test_n_labels_are_kept_along_one_more_than_n_axes(rng):
    _, (_, V), _ = regression(rng, 3, 1e-3)
    assert np.linalg.matrix_rank(np.eye(12) - V, tol=1e-9) == 4


def test_a_few_precise_labels_do_not_bend_the_axes_far_from_the_exact_mean(rng):
    for _ in range(40):
        (mean, V), (kept, _), rows = regression(rng, 3, 1e-3, fall=0.9)
        assert np.mean((rows @ (kept - mean)) ** 2) < 2 * np.sum(rows @ V * rows, axis=1).mean()
