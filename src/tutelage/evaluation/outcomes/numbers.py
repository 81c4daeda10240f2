"""Numbers, amounts and counts. A distribution is a mean and quantiles, for every method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats
from scipy.optimize import minimize_scalar
from sklearn.base import is_classifier

from tutelage._words import require
from tutelage.evaluation import peers
from tutelage.evaluation.folds import Rows, Split
from tutelage.evaluation.measures import (
    Measure,
    Statistic,
    Tallies,
    calibration_slope,
    joined,
    observed_expected,
    ratio_estimates,
)
from tutelage.evaluation.outcomes.base import (
    CLOSE,
    FAR,
    SURELY,
    Means,
    Outcome,
    Refuse,
    Score,
    random_intercepts,
)
from tutelage.evaluation.peers import TWEEDIE_POWER, Peer
from tutelage.evaluation.statistics import Groups, quantiles, ratio, shared_variance
from tutelage.evaluation.statistics.pooling import (
    NORMAL_QUANTILE,
    SHARE,
    Estimates,
    between_variance,
    student_quantile,
)
from tutelage.evaluation.statistics.regression import (
    NORMAL,
    POISSON,
    SAME,
    count_terms,
    fit_slopes,
    overlap,
)
from tutelage.gp.arrays import Array

COVERED = 0.9
# Steps of probability that narrow towards both ends, where a rare count or a skewed outcome is.
_EDGES = (1 - np.cos(np.linspace(0, np.pi, 41))) / 2
_MIDPOINTS = (_EDGES[:-1] + _EDGES[1:]) / 2
LEVELS = np.append(_MIDPOINTS, [(1 - COVERED) / 2, (1 + COVERED) / 2])
# In pooling, a task's residual variance is drawn towards that of all tasks as if by this number of
# rows. Otherwise a few rows that happen to agree would outweigh thousands.
PRIOR_FREEDOM = 4
LEAST_AMOUNT = 0.02  # of the mean amount, since a linear model can predict less than nothing
ROWS_IN_BIN, MOST_BINS = 200, 10  # of the held-out rows that give an amount its quantiles
TOTALS_MEANING = "Observed is the sum of their outcomes, and expected the sum of their predictions."

LEAST_DISPERSION, MOST_DISPERSION = 1e-8, 1e3  # of α. The least is as good as Poisson.
LEAST_MEAN = 1e-8


def crps(grid: Array, outcomes: Array) -> Array:
    """Each row's continuous ranked probability score: twice the integral of its pinball loss."""
    errors = outcomes[:, None] - grid[:, : len(_MIDPOINTS)]
    return np.asarray(2 * (errors * (_MIDPOINTS - (errors < 0))) @ np.diff(_EDGES))


def _least_squares(
    value: Array, per_noise: Array, noise: Array, n: Array, *, fitted: int, skewed: bool
) -> Estimates:
    """Student's interval. `noise` is the mean squared residual, with `fitted` parameters.

    A skewed outcome is noisiest where it is large, so a task's own noise would bias the pool.
    """
    freedom, shared = n - fitted, shared_variance(noise, n, fitted)
    margin = student_quantile(freedom) * np.sqrt(per_noise * ratio(n * noise, freedom))
    shrunk = (n * noise + PRIOR_FREEDOM * shared) / (np.maximum(freedom, 0) + PRIOR_FREEDOM)
    variance = per_noise * (shared if skewed else shrunk)
    return Estimates(value, value - margin, value + margin, variance)


def _mean_error(tallies: Tallies, *, skewed: bool = False) -> Estimates:
    n = tallies["weight"]
    value = (tallies["observed"] - tallies["expected"]) / n
    return _least_squares(value, 1 / n, tallies["error_variance"], n, fitted=1, skewed=skewed)


def _slope(tallies: Tallies, *, skewed: bool = False) -> Estimates:
    parts = ("calibration_slope", "slope_variance_per_noise", "noise_about_slope", "weight")
    return _least_squares(*(tallies[name] for name in parts), fitted=2, skewed=skewed)


def _coverage(tallies: Tallies) -> Estimates:
    """With Wilson's interval, and for pooling the variance at the share over all tasks.

    A task's own would be zero where every row is covered.
    """
    share, n, z = tallies["coverage"], tallies["weight"], NORMAL_QUANTILE
    centre = (n * share + z**2 / 2) / (n + z**2)
    margin = z * np.sqrt(n * share * np.maximum(1 - share, 0) + z**2 / 4) / (n + z**2)
    overall = (n @ share + 0.5) / (n.sum() + 1)
    low, high = np.clip([centre - margin, centre + margin], 0, 1)
    return Estimates(share, low, high, overall * (1 - overall) / n)


CRPS = Measure(
    "crps",
    "CRPS",
    "The continuous ranked probability score: how far the predicted distribution is from the "
    "outcome, in the outcome's units. Lower is better.",
    decimals=None,
)
RMSE = Measure("rmse", "RMSE", "The root mean squared error of the predicted mean.", decimals=None)
MAE = Measure("mae", "MAE", "The mean absolute error of the predicted mean.", decimals=None)
COVERAGE = Statistic(
    "coverage",
    "coverage",
    "The share of outcomes inside their 90% intervals. It should be 0.9; where outcomes are often "
    "tied, as counts and zeros are, a little more.",
    "0.9 is right",
    estimate=_coverage,
    scale=SHARE,
    ideal=COVERED,
)
WIDTH = Measure("width", "width", "The mean width of the 90% intervals.", "lower is sharper", None)
MEAN_ERROR = Statistic(
    "mean_error",
    "mean error",
    "The outcome minus its prediction, on average. It should be 0. Above 0, the predictions are "
    "too low.",
    decimals=None,
    estimate=_mean_error,
    ideal=0.0,
)
LINEAR_SLOPE = calibration_slope(estimate=_slope)


class Forecasts(Outcome):
    """What numbers, amounts and counts share."""

    scores, headline, family = (CRPS, RMSE, MAE, COVERAGE, WIDTH), COVERAGE, NORMAL
    why_missing = "the same prediction for every row"
    baseline_method = (
        "A baseline that predicts only a mean takes its intervals from its errors on training "
        "rows that were held out in the same way."
    )
    least: ClassVar[float] = -np.inf  # that a prediction may be

    def check_estimator(self, estimator: Any, subject: str) -> None:
        require(not is_classifier(estimator), f"{subject} must be a regressor.")

    def read_score(self, table: pd.DataFrame, rows: Rows, name: str, refuse: Refuse) -> Score:
        require(table.shape[1] == 1, f"The baseline {name!r} must have one prediction a row.")
        means = table.to_numpy()[:, 0]
        refuse(means < self.least, f"predicts a negative {self.name}")
        return Score(means)

    def means(self, estimator: Any, X: Any) -> Array:
        return np.array(estimator.predict(X), dtype=float).ravel().clip(min=self.least)

    def distribution(self, model: Any, X: Any) -> Array:
        return np.column_stack([model.predict(X), model.predict_quantiles(X, LEVELS)])

    def spread_like(self, means: Array, model: Array) -> Array:
        """The model's own quantiles, scaled to each mean where they are positive, else shifted."""
        own, means = model[:, :1], means[:, None]
        positive = (model >= 0).all(axis=1, keepdims=True) & (own > 0) & (means >= 0)
        return np.where(positive, model * ratio(means, own), model + means - own)

    def tabulate(self, distribution: Array, targets: NDArray[Any]) -> pd.DataFrame:
        table = pd.DataFrame(distribution[:, [0, -2, -1]], columns=["prediction", "lower", "upper"])
        return table.assign(crps=crps(distribution[:, 1:], targets))

    def losses(self, table: pd.DataFrame, targets: NDArray[Any]) -> Array:
        return np.asarray(table["crps"])

    def pairs(self, table: pd.DataFrame, targets: NDArray[Any]) -> tuple[Array, Array]:
        return targets, table["prediction"].to_numpy()

    def tally(self, table: pd.DataFrame, rows: Rows, tasks: Groups) -> Tallies:
        y, (means, lower, upper) = rows.targets, self.predictions(table).to_numpy().T
        return {
            "rmse": np.sqrt(tasks.mean((y - means) ** 2)),
            "mae": tasks.mean(np.abs(y - means)),
            "coverage": tasks.mean((lower <= y) & (y <= upper)),
            "width": tasks.mean(upper - lower),
            **self.tally_calibration(means, rows, tasks),
        }

    def tally_calibration(self, means: Array, rows: Rows, tasks: Groups) -> Tallies:
        y, (least, greatest) = rows.targets, tasks.range(means)
        varies = greatest - least > SAME * np.abs(greatest)
        slope, per_noise, fitted = fit_slopes(NORMAL, y, means, np.zeros(len(y)), tasks, varies)
        return {
            "calibration_slope": slope,
            "slope_variance_per_noise": per_noise,
            "noise_about_slope": tasks.mean((y - fitted) ** 2),
            "any_negative": 1.0 * (tasks.range(y)[0] < 0),
        }

    def predictions(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns="crps")

    def totals(self, observed: float, expected: float, rows: float) -> str:
        spec = ",.0f" if observed % 1 == 0 or observed >= 100 else ",.3g"
        return f"the outcomes came to {observed:{spec}} where it expected {expected:{spec}}"


class Numbers(Forecasts):
    name, bias, statistics = "number", MEAN_ERROR, (MEAN_ERROR, LINEAR_SLOPE, COVERAGE)

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        return peers.RIDGE, peers.BOOSTED_NUMBERS

    def peer_losses(self, means: Array, y: Array) -> Array:
        return (y - means) ** 2

    def spread(self, means: Array, train: Rows, held_out: Callable[[], Array]) -> Array:
        """The mean plus the quantiles of the held-out errors."""
        errors = quantiles(train.targets - held_out(), train.weights, LEVELS)
        return np.asarray(means[:, None] + np.append(0, errors))

    def update(self, split: Split, means: Means) -> Array:
        """An intercept in the outcome's units. The held-out errors keep their shape, and narrow."""
        errors = split.train.targets - means.held_out
        sources, tasks = split.train.by_task(), split.labelled.by_task()
        noise = shared_variance(sources.variance(errors), sources.size)
        prior = between_variance(sources.mean(errors), noise / sources.size)
        shrinkage = np.nan_to_num(ratio(prior, prior + noise / tasks.size))
        shift = shrinkage * tasks.mean(split.labelled.targets - means.labelled)
        narrowing = np.sqrt(1 - shrinkage * np.nan_to_num(ratio(prior, prior + noise)))
        bias = shrinkage * np.average(errors, weights=sources.weights)  # the shift has taken it up
        spread = narrowing[:, None] * (quantiles(errors, sources.weights, LEVELS) - bias[:, None])
        by_task = shift[:, None] + np.column_stack([np.zeros(len(tasks)), spread])
        return np.asarray(means.test[:, None] + by_task[split.test_tasks])

    def tolerance(self, tallies: Tallies) -> float:
        """A share of the outcome's standard deviation."""
        return CLOSE * deviation(tallies)

    def is_far_off(self, tallies: Tallies) -> bool:
        """A total near zero is no yardstick, so the outcome's spread may stand in for it."""
        observed, n = tallies["observed"].sum(), tallies["weight"]
        far = FAR * max(abs(observed), n.sum() * deviation(tallies))
        noise = np.sqrt(n @ tallies["outcome_variance"])
        return bool(abs(observed - tallies["expected"].sum()) > max(far, SURELY * noise))

    def totals(self, observed: float, expected: float, rows: float) -> str:
        spec = RMSE.spec(max(abs(observed), abs(expected)) / rows)
        mean = f"{observed / rows:{spec}}"
        return f"the outcomes averaged {mean} where it expected {expected / rows:{spec}}"

    def shared(self, parts: Sequence[tuple[Outcome, Tallies]], pos_label: Any) -> Outcome:
        super().shared(parts, pos_label)
        return _kind(joined([tallies for part, tallies in parts if part.name == self.name]))


def _amount_dispersions(tallies: Tallies, means: Array | None = None) -> Array:
    """Tweedie's: a row's variance is in proportion to a power of its task's mean.

    By default the means are the predicted ones, scaled to the total over all tasks.
    """
    n, observed, expected = (tallies[key] for key in ("weight", "observed", "expected"))
    means = expected / n * ratio(observed.sum(), expected.sum()) if means is None else means
    squares = n @ np.minimum(tallies["error_variance"], tallies["outcome_variance"])
    scale = ratio(squares, np.maximum(n - 1, 0) @ (observed / n) ** TWEEDIE_POWER)
    return np.asarray(scale * np.maximum(means, 0) ** (TWEEDIE_POWER - 1))


def _amount_ratio(tallies: Tallies) -> Estimates:
    totals = np.where(tallies["observed"] > 0, tallies["observed"], tallies["expected"])
    return ratio_estimates(tallies, _amount_dispersions(tallies, totals / tallies["weight"]))


class Amounts(Forecasts):
    """Skewed numbers from zero up, such as claims or rain, which people add up."""

    name = "number"
    bias = observed_expected(estimate=_amount_ratio, dispersions=_amount_dispersions)
    statistics = (
        replace(MEAN_ERROR, estimate=partial(_mean_error, skewed=True)),
        bias,
        calibration_slope(estimate=partial(_slope, skewed=True)),
        COVERAGE,
    )
    totals_meaning = TOTALS_MEANING

    def unit(self, train: Rows) -> float:
        return float(np.average(train.targets, weights=train.weights))

    def peers(self, targets: NDArray[Any]) -> tuple[Peer, ...]:
        return peers.TWEEDIE, peers.RIDGE, peers.BOOSTED_AMOUNTS

    def peer_losses(self, means: Array, y: Array) -> Array:
        """Tweedie's deviance, but for its constants."""
        means, p = np.maximum(means, LEAST_AMOUNT), TWEEDIE_POWER
        return np.asarray(means ** (2 - p) / (2 - p) - y * means ** (1 - p) / (1 - p))

    def spread(self, means: Array, train: Rows, held_out: Callable[[], Array]) -> Array:
        """Each mean times the quantiles of outcome over mean, in held-out rows with like means.

        So zeros stay zeros, and are commoner where little is expected.
        """
        floor = LEAST_AMOUNT * self.unit(train)
        known, scale = np.maximum(held_out(), floor), np.maximum(means, floor)
        count = np.clip(train.weights.sum() // ROWS_IN_BIN, 1, MOST_BINS)
        edges = np.unique(quantiles(known, train.weights, np.arange(1, count + 1) / count))[:-1]
        bins, ratios = np.searchsorted(edges, known), train.targets / known
        members = (bins == each for each in range(len(edges) + 1))
        grids = np.array([quantiles(ratios[m], train.weights[m], LEVELS) for m in members])
        return np.column_stack([means, scale[:, None] * grids[np.searchsorted(edges, scale)]])

    def update(self, split: Split, means: Means) -> Array:
        """A factor for each task: its observed over expected, drawn towards one by credibility."""
        floor, train = LEAST_AMOUNT * self.unit(split.train), split.train
        known, given, test = (np.maximum(part, floor) for part in means)
        sources = train.by_task()
        expected, own = sources.sum(known), sources.sum(train.targets) / sources.sum(known)
        squares = sources.sum((train.targets - known * own[sources.codes]) ** 2)
        dispersion = shared_variance(squares / sources.size, sources.size) / self.unit(train)
        prior = between_variance(own, dispersion / expected)

        def factors(rows: Rows, predicted: Array) -> Array:
            tasks = rows.by_task()
            top, bottom = (prior * tasks.sum(v) + dispersion for v in (rows.targets, predicted))
            return np.nan_to_num(ratio(top, bottom), nan=1.0)

        adjusted = known * factors(train, known)[sources.codes]
        test = test * factors(split.labelled, given)[split.test_tasks]
        return self.spread(test, train, lambda: adjusted)

    def shared(self, parts: Sequence[tuple[Outcome, Tallies]], pos_label: Any) -> Outcome:
        return Numbers().shared(parts, pos_label)


def numbers_or_amounts(values: Array, weights: Array) -> Outcome:
    everyone = Groups(np.zeros(len(values)), weights)
    totals = {"observed": everyone.sum(values), "outcome_variance": everyone.variance(values)}
    return _kind({**totals, "weight": everyone.size, "any_negative": 1.0 * (values < 0)})


def _kind(tallies: Tallies) -> Outcome:
    """Amounts are never negative, and their standard deviation reaches their mean."""
    mean = tallies["observed"].sum() / tallies["weight"].sum()
    is_amount = not tallies["any_negative"].any() and 0 < mean <= deviation(tallies)
    return Amounts() if is_amount else Numbers()


def deviation(tallies: Tallies) -> float:
    """The outcome's standard deviation over the rows of all tasks."""
    n = tallies["weight"]
    between = (tallies["observed"] / n - tallies["observed"].sum() / n.sum()) ** 2
    return float(np.sqrt(np.average(tallies["outcome_variance"] + between, weights=n)))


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


def _count_dispersions(tallies: Tallies, scale: Array | None = None) -> Array:
    """Of the totals, with the means multiplied by `scale`, or else to fit all the tasks."""
    scale = ratio(tallies["observed"].sum(), tallies["expected"].sum()) if scale is None else scale
    return 1 + dispersion(tallies) * scale * ratio(tallies["squared_means"], tallies["expected"])


def _count_ratio(tallies: Tallies) -> Estimates:
    own = ratio(tallies["observed"], tallies["expected"])
    return ratio_estimates(tallies, _count_dispersions(tallies, own))


def _count_slope(tallies: Tallies) -> Estimates:
    extra = dispersion(tallies) * tallies["slope_variance_per_dispersion"]
    return Estimates.normal(tallies["calibration_slope"], tallies["slope_variance"] + extra)


class Counts(Forecasts):
    """Numbers that are judged by their totals, and whose variance is m + α m²."""

    name, family, least = "count", POISSON, 0.0
    bias = observed_expected(estimate=_count_ratio, dispersions=_count_dispersions)
    statistics = (bias, calibration_slope(estimate=_count_slope), COVERAGE)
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
