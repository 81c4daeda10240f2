"""The scales on which predictions are explained and compared."""

from dataclasses import replace

import numpy as np

from tutelage._words import quoted
from tutelage.gp.arrays import Array
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.inspection.intervals import latent_quantiles, risk_interval
from tutelage.preprocessing.labels import Classes
from tutelage.preprocessing.outcomes.counts import Counts
from tutelage.preprocessing.table_encoder import Outcome


def explained(outcome: Outcome, mixture: PredictiveMixture) -> Array:
    """Each class's log odds, or the predictive mean, of shape (rows, outputs)."""
    expected = outcome.expectation(mixture)
    if not isinstance(outcome, Classes):
        return expected
    others = expected @ (1 - np.eye(expected.shape[1]))  # 1 − p would lose a small one's digits
    log_odds: Array = np.log(expected / others)
    return log_odds


def compared(outcome: Outcome, mixture: PredictiveMixture) -> Array:
    """As `explained`, but in logs for a count, and for the second alone of two classes."""
    values = explained(outcome, mixture)[:, -outcome.latents :]
    return np.log(np.maximum(values, 1e-300)) if isinstance(outcome, Counts) else values


def information(outcome: Outcome, mixture: PredictiveMixture) -> Array:
    """The precision with which one label measures what is `compared`."""
    expected = outcome.expectation(mixture)[:, -outcome.latents :]
    if isinstance(outcome, Classes):
        return expected * (1 - expected)
    dispersions = _dispersions(mixture)[:, None]
    if isinstance(outcome, Counts):
        return expected / (1 + dispersions * expected)
    ends = outcome.decode(mixture.expectation() + np.sqrt(dispersions) * [-1, 1])
    precisions: Array = np.maximum(np.diff(ends) / 2, 1e-100) ** -2.0
    return precisions


def unit(outcome: Outcome) -> str:
    """What `compared` is measured in."""
    if isinstance(outcome, Classes):
        return "log odds" + (
            f" of {quoted(str(outcome.values[1]))}" if outcome.latents == 1 else ""
        )
    return "log rate" if isinstance(outcome, Counts) else "the outcome's units"


def expectation_interval(outcome: Outcome, mixture: PredictiveMixture, coverage: float) -> Array:
    """For each class's probability, or for the mean, of shape (rows, outputs, 2)."""
    if isinstance(outcome, Classes):
        return risk_interval(mixture, coverage)
    ones, noise = np.ones((1, len(mixture))), _dispersions(mixture)
    known = Components(mixture.parts[0].likelihood, ones, ones, 0 * ones[None], noise[None])
    ends = latent_quantiles(mixture, np.array([1 - coverage, 1 + coverage]) / 2).T
    mixtures = (PredictiveMixture((replace(known, means=end[None, None]),)) for end in ends)
    return np.stack([outcome.expectation(each) for each in mixtures], axis=-1)


def _dispersions(mixture: PredictiveMixture) -> Array:
    means: Array = np.sum([(p.weights * p.dispersions).sum(axis=0) for p in mixture.parts], axis=0)
    return means
