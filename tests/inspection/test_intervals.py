import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr, softmax

from tutelage.gp.likelihoods.classes import Probit, Softmax
from tutelage.gp.mixture.predictive import Components, PredictiveMixture, risk_interval


def one_against_rest(latents):
    risks = ndtr(np.vstack([-latents, latents]) if len(latents) == 1 else latents)
    return risks / risks.sum(axis=0)


@pytest.mark.parametrize(("latents", "tolerance"), [(1, 0.005), (3, 0.04)])
def test_the_interval_is_that_of_simulated_risks(latents, tolerance):
    rng, rows = np.random.default_rng(0), 4
    weights = rng.dirichlet(np.ones(4), rows).T.reshape(2, 2, rows)
    means = rng.normal(0, 0.6, (2, latents, 2, rows))
    if latents == 1:  # the parts agree on average, as they are made to
        centres = (weights[:, None] * means).sum(axis=2) / weights.sum(axis=1)[:, None]
        means += rng.normal(0, 0.5, rows) - centres[:, :, None]
    variances = rng.uniform(0.05, 0.4, means.shape)
    second = (
        (Softmax(1.0), lambda f: softmax(f, axis=0))
        if latents > 1
        else (Probit(), one_against_rest)
    )
    likelihoods, links = zip((Probit(), one_against_rest), second, strict=True)
    parts = zip(likelihoods, weights, means, variances, strict=True)
    found = risk_interval(
        PredictiveMixture(tuple(Components(*p, np.ones((2, 1))) for p in parts)), 0.8
    )

    for row in range(rows):
        risks = []
        for part, k in np.ndindex(2, 2):
            size = int(50_000 * weights[part, k, row]), latents
            at = np.s_[part, :, k, row]
            risks.append(links[part](rng.normal(means[at], np.sqrt(variances[at]), size).T))
        assert_allclose(
            found[row], np.quantile(np.hstack(risks), [0.1, 0.9], axis=1).T, atol=tolerance
        )
