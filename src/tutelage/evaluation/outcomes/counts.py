"""Counts: numbers that are judged by their totals, and whose variance is m + α m²."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from scipy.optimize import minimize_scalar

from tutelage.evaluation import peers
from tutelage.evaluation.folds import Rows, Split
from tutelage.evaluation.measures import (
    Tallies,
    calibration_slope,
    observed_expected,
    ratio_estimates,
)
from tutelage.evaluation.outcomes.base import Means, random_intercepts
from tutelage.evaluation.outcomes.numbers import COVERAGE, LEVELS, TOTALS_MEANING, Forecasts
from tutelage.evaluation.peers import Peer
from tutelage.evaluation.statistics.groups import Groups, ratio
from tutelage.evaluation.statistics.pooling import Estimates
from tutelage.evaluation.statistics.regression import POISSON, count_terms, fit_slopes, overlap
from tutelage.gp.arrays import Array

LEAST_DISPERSION, MOST_DISPERSION = 1e-8, 1e3  # of α. The least is as good as Poisson.
LEAST_MEAN = 1e-8


def tally_dispersion(counts: Array, means: Array, tasks: Groups) -> Tallies:
    """Each task's share of the moment equation for α, with its means scaled to its total."""
    total = tasks.sum(counts)[tasks.codes]
    shares = ratio(means, tasks.sum(means)[tasks.codes])
    fitted, free = shares * total, np.maximum(1 - shares, 0)
    return {
        "excess_squares": np.nan_to_num(tasks.sum((counts - fitted) ** 2 - free * fitted)),
        "excess_per_dispersion": np.nan_to_num(tasks.sum(free * fitted**2)),
    }


def dispersion(tallies: Tallies) -> float:
    """The α within tasks, by the method of moments over all of them.

    A group of merged tasks also holds the variation between them, so it counts for little.
    """
    weights = tallies.get("share", 1.0)
    found = ratio(
        *((weights * tallies[k]).sum() for k in ("excess_squares", "excess_per_dispersion"))
    )
    return float(np.fmax(found, 0))


def _dispersions(tallies: Tallies, scale: Array | None = None) -> Array:
    """Of the totals, with the means multiplied by `scale`, or else to fit all the tasks."""
    scale = ratio(tallies["observed"].sum(), tallies["expected"].sum()) if scale is None else scale
    return 1 + dispersion(tallies) * scale * ratio(tallies["squared_means"], tallies["expected"])


def _ratio(tallies: Tallies) -> Estimates:
    own = ratio(tallies["observed"], tallies["expected"])
    return ratio_estimates(tallies, _dispersions(tallies, own))


def _slope(tallies: Tallies) -> Estimates:
    extra = dispersion(tallies) * tallies["slope_variance_per_dispersion"]
    return Estimates.normal(tallies["calibration_slope"], tallies["slope_variance"] + extra)


class Counts(Forecasts):
    name, family, least = "count", POISSON, 0.0
    bias = observed_expected(estimate=_ratio, dispersions=_dispersions)
    statistics = (bias, calibration_slope(estimate=_slope), COVERAGE)
    why_missing = "too few events, or the same predicted rate for every row"
    totals_meaning = TOTALS_MEANING

    def can_learn(self, targets: NDArray[Any]) -> bool:
        return bool(targets.any())

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        return peers.POISSON, peers.BOOSTED_RATES

    def peer_losses(self, means: Array, y: Array) -> Array:
        return np.asarray(special.kl_div(y, means))  # half the Poisson deviance

    def spread(self, means: Array, train: Rows, held_out: Callable[[], Array]) -> Array:
        """A negative binomial, with the dispersion that makes the held-out counts likeliest."""
        expected = held_out()

        def loss(log_dispersion: float) -> float:
            law = _negative_binomial(expected, np.exp(log_dispersion))
            return float(-train.weights @ law.logpmf(train.targets))

        best = minimize_scalar(loss, bounds=np.log([LEAST_DISPERSION, MOST_DISPERSION]))
        return _on_grid(means, np.exp(best.x))

    def spread_like(self, means: Array, model: Array) -> Array:
        return np.column_stack([means, super().spread_like(means, model)[:, 1:].round()])

    def update(self, split: Split, means: Means) -> Array:
        """An intercept in the log rate. Doubt about it adds to the dispersion within a task."""
        train = split.train
        within = dispersion(tally_dispersion(train.targets, means.held_out, train.by_task()))

        def conditional(counts: Array, variance: float) -> Array:
            return np.asarray(np.log(np.maximum(counts, LEAST_MEAN)) - variance / 2)

        terms = partial(count_terms, dispersion=within)
        eta, variance = random_intercepts(split, means, terms, lambda y: y[:, None], conditional)
        return _on_grid(np.exp(eta + variance / 2), (1 + within) * np.exp(variance) - 1)

    def tally_calibration(self, means: Array, rows: Rows, tasks: Groups) -> Tallies:
        """The slope is that of a Poisson regression on the log rate, with a sandwich variance."""
        y, x = rows.targets, POISSON.link(means / rows.exposure)
        possible = overlap(tasks.range(x, y > 0), tasks.range(x))
        slope, variance, fitted = fit_slopes(POISSON, y, x, np.log(rows.exposure), tasks, possible)
        x = x - ratio(tasks.sum(fitted * x), tasks.sum(fitted))[tasks.codes]
        return {
            "calibration_slope": slope,
            "slope_variance": variance,
            "slope_variance_per_dispersion": variance**2 * tasks.sum((fitted * x) ** 2),
            "squared_means": tasks.sum(means**2),
            **tally_dispersion(y, means, tasks),
        }


def _negative_binomial(means: Array, dispersion: Array) -> Any:
    size = 1 / np.maximum(dispersion, LEAST_DISPERSION)
    return stats.nbinom(size, size / (size + np.maximum(means, LEAST_MEAN)))


def _on_grid(means: Array, dispersion: Array) -> Array:
    return np.column_stack([means, _negative_binomial(means, dispersion).ppf(LEVELS[:, None]).T])
