"""The gate: how much likelier each source makes a row than the pool of all sources does.

Source j's density is the pool's times exp(g_j(x)), normalised, and each g_j is a Gaussian process
fitted at its mode. A multinomial classifier estimates the same ratios, but at a cost of rows times
sources; here a source enters only through the mean of its rows' features.

A rule turns the log ratios, of shape (rows, sources), into a weight for each expert. It first reads
the batch, and then weighs each row.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp, softmax

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes, times
from tutelage.gp.bases.kernel import (
    LOWEST_EXPONENT,
    KernelBasis,
    choose_inducing_points,
    initial_log_scale,
)
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.rows import TaskRows
from tutelage.gp.sampling import add_by_run, chunks, even_sample, spaced_rows
from tutelage.gp.summaries import principal_axes, told_axes

POINTS = 95
AMPLITUDE = 1.25  # the prior deviation of g_j
POOL_ROWS = 2048  # stand for the pool, drawn evenly so that no source counts by its size
POOL_CELLS, LEAST_POOL = 2**20, 512  # the pool shrinks to keep rows × sources in this
MOST_ROWS = 500  # of one source
ITERATIONS = 30
AXES, MOST_HELD_OUT = 16, 64  # of the test for twins


BATCH_RULES = ("mixture", "batch")  # those that read rows together
RULES = (*BATCH_RULES, "pointwise", "map", "average")

DEFAULTS = PredictionSettings()


@dataclass(frozen=True)
class Twins:
    """Whether a new task is one of the sources again, and so best predicted as that source is.

    The test compares a batch's mean features with each source's, along the pool's leading axes,
    scaled so that a row has unit variance.
    """

    axes: Array  # (basis, axes): from the gate's features, whose last is 1, to centred scores
    spreads: Array  # (axes,): the variance of a stranger's mean score
    means: Array  # (sources, axes): the posterior of each source's mean score
    variances: Array  # likewise
    alike: float  # the share of the sources that look like a twin of another

    def __post_init__(self) -> None:
        by_source = (self.means, "sources axes"), (self.variances, "sources axes")
        require_shapes((self.axes, "basis axes"), (self.spreads, "axes"), *by_source)
        least = min(self.spreads.min(initial=0), self.variances.min(initial=0))
        require(least >= 0, "a variance is negative")

    @classmethod
    def learn(
        cls,
        axes: Array,
        variances: Array,
        offsets: Array,
        counts: Array,
        told: Mask,
        amplitude: float,
    ) -> "Twins":
        """From the pool's principal axes, and each source's mean offsets, where `told`, along them.

        A stranger differs as the sources do, and by a tilt from the gate's prior of this amplitude.
        """
        leading = np.flatnonzero(variances > 1e-6)[:AXES]
        deviations, told, counts = np.sqrt(variances[leading]), told[:, leading], counts[:, None]
        scores = offsets[:, leading] / deviations
        between = np.mean(scores**2, axis=0)
        spreads = between + (amplitude * deviations) ** 2
        doubts = spreads / (1 + counts * spreads)
        own = told * counts * doubts * scores, np.where(told, doubts, between)
        found = axes[:, leading] / deviations, spreads, *own
        test, chances = cls(*found, alike=0.0), []
        for source in range(0, len(scores), 1 + len(scores) // MOST_HELD_OUT):
            factors = np.delete(test._log_factors(scores[source], counts[source, 0]), source)
            chances.append(expit(logsumexp(factors) - np.log(len(factors))))
        return cls(*found, alike=float(np.mean(chances)))

    @property
    def prior(self) -> float:
        """The chance of a twin, by Laplace's rule, after this many sources that were not."""
        return 1 / (len(self.means) + 1)

    def read(self, features: Array, rows: float) -> tuple[float, Array]:
        """The chance that a batch with these mean features is a twin, and log weights on whose.

        Where sources look like each other's twins, holding them out has covered that case, and
        looking like one is no evidence.
        """
        factors = self._log_factors(features @ self.axes, rows)
        odds = np.exp(np.clip(logsumexp(factors) - np.log(len(factors)), -50, 50))
        twin, stranger = self.prior * odds, (1 - self.prior) * (1 - self.alike + self.alike * odds)
        return float(twin / (twin + stranger)), log_softmax(factors)

    def _log_factors(self, scores: Array, rows: float) -> Array:
        """Bayes factors for each source against a stranger."""
        own, stranger = self.variances + 1 / rows, self.spreads + 1 / rows
        terms = scores**2 / stranger - (scores - self.means) ** 2 / own + np.log(stranger / own)
        factors: Array = 0.5 * terms.sum(axis=1)
        return factors


@dataclass(frozen=True)
class Gate:
    basis: KernelBasis
    weights: Array  # (basis, sources)
    twins: Twins | None = None  # files before format 3 have none
    prior_rows: float = 1.0  # the weight of the mixture rule's prior of equal proportions
    temperature: float = 1.0  # multiplies the log ratios: at zero, inputs say nothing

    def __post_init__(self) -> None:
        require_shapes((self.weights, "basis sources"), basis=self.basis.size)
        require(self.prior_rows > 0, "the gate's prior is not positive")

    def require_sizes(self, inputs: int, tasks: int) -> None:
        self.basis.require_sizes(inputs, tasks, 1)
        require_shapes((self.weights, "basis tasks"), tasks=tasks)
        if self.twins is not None:
            held = (self.twins.axes, "basis axes"), (self.twins.means, "tasks axes")
            require_shapes(*held, tasks=tasks, basis=self.basis.size)

    def __getitem__(self, sources: Indices) -> "Gate":
        return replace(self, weights=self.weights[:, sources], twins=None)

    def log_ratios(self, inputs: Array) -> Array:
        """log p(x | source) − log p(x), tempered, of shape (rows, sources)."""
        return self.temperature * (self.basis.features(inputs).phi @ self.weights)

    def twinned(self, inputs: Array) -> tuple[float, Array]:
        """The chance that these rows are of a source's twin, and log weights on whose it is."""
        evenly = np.full(self.weights.shape[1], -np.log(self.weights.shape[1]))
        if self.twins is None:
            return 0.0, evenly
        if len(inputs) < 2:
            return self.twins.prior, evenly
        features = self.basis.features(inputs).phi.mean(axis=0)
        return self.twins.read(features, min(len(inputs), MOST_ROWS))


def fit_gate(
    inputs: Array,
    task_rows: TaskRows,
    weights: Array,
    rng: np.random.Generator,
    sizes: Array,
    means_in: Callable[[KernelBasis], Array] | None = None,
) -> Gate:
    """Where these rows only stand for the sources', `means_in` gives `mean_features` of those.

    `sizes` says for how many rows each source's summaries stand.
    """
    pooled = even_sample(
        task_rows.tasks, int(np.clip(POOL_CELLS // task_rows.count, LEAST_POOL, POOL_ROWS)), rng
    )
    pool = inputs[pooled]
    # A feature can identify a task and say nothing of the label, so the gate has its own kernel.
    log_scales = np.full(inputs.shape[1], initial_log_scale(pool))
    basis = KernelBasis(choose_inducing_points(pool, log_scales, POINTS, rng), log_scales, 1.0)
    basis = basis.moved_off(pool, rng)
    means = means_in(basis) if means_in else mean_features(basis, inputs, task_rows, weights)
    counts = np.minimum(task_rows.totals(weights), MOST_ROWS)
    # Weights count within a source only.
    typical = task_rows.totals(weights) / np.bincount(task_rows.tasks)
    masses = weights[pooled] / typical[task_rows.tasks[pooled]]
    features = basis.features(pool).phi[:, :-1].astype(float)
    # In the pool's principal axes the Hessian at zero is diagonal, so it is cheap to whiten by.
    centre, variances, axes = principal_axes(features)
    scores, offsets = (features - centre) @ axes, (means - centre) @ axes
    told = told_axes(sizes, len(axes))
    units = told / np.sqrt(counts[:, None] * variances + AMPLITUDE**-2)
    tilts, intercepts = _tilt_pool(scores, masses / masses.sum(), offsets, counts, units)
    axes = np.vstack([axes, -centre @ axes])  # the last feature is 1
    weights = axes @ tilts.T
    weights[-1] += intercepts
    twins = Twins.learn(axes, variances, offsets, counts, told, AMPLITUDE)
    return Gate(basis, weights, twins)


def mean_features(basis: KernelBasis, inputs: Array, task_rows: TaskRows, weights: Array) -> Array:
    """φ̄_j, without the constant feature."""
    rows = spaced_rows(task_rows.sizes, np.minimum(task_rows.sizes, MOST_ROWS))
    sums = np.zeros((task_rows.count, basis.size))
    for own in (rows[part] for part in chunks(len(rows), basis.size)):
        add_by_run(sums, task_rows.tasks[own], basis.features(inputs[own]).phi * weights[own, None])
    return basis.intercept_scale * sums[:, :-1] / sums[:, -1:]


def _tilt_pool(
    pool: Array, masses: Array, means: Array, counts: Array, units: Array
) -> tuple[Array, Array]:
    """Each source's weights and intercept, at their mode. A weight whose unit is zero stays so."""
    pool = pool.astype(np.float32)

    def whitened(vector: Array) -> tuple[float, Array]:
        value, gradient = negative_log_posterior(
            vector.reshape(units.shape) * units, pool, masses, means, counts
        )
        return value, (gradient * units).ravel()

    options = {"maxiter": ITERATIONS}
    best = minimize(whitened, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
    weights = best.x.reshape(units.shape) * units
    return weights, -_normalise(weights, pool, masses)[0]


def negative_log_posterior(
    weights: Array, pool: Array, masses: Array, means: Array, counts: Array
) -> tuple[float, Array]:
    """Σ_j n_j (log Z_j − w_jᵀφ̄_j) + |w_j|² / 2a², and its gradient."""
    log_normalisers, expected = _normalise(weights, pool, masses)
    misfit = counts @ (log_normalisers - (weights * means).sum(axis=1))
    gradient = counts[:, None] * (expected - means) + weights / AMPLITUDE**2
    return float(misfit + 0.5 * np.vdot(weights, weights) / AMPLITUDE**2), gradient


def _normalise(weights: Array, pool: Array, masses: Array) -> tuple[Array, Array]:
    """log Z_j = log mean exp(w_jᵀφ) over the pool, and the mean φ of the pool so tilted."""
    tilts = weights.astype(pool.dtype) @ pool.T
    top = tilts.max(axis=1, keepdims=True)
    np.exp(np.maximum(tilts - top, LOWEST_EXPONENT, out=tilts), out=tilts)
    tilts *= masses.astype(pool.dtype)
    totals = tilts.sum(axis=1, keepdims=True)
    return (top + np.log(totals, dtype=float))[:, 0], tilts @ pool / totals


def read_batch(
    rule: str, log_ratios: Array, prior_rows: float = 1.0, settings: PredictionSettings = DEFAULTS
) -> Array:
    """What rows read together say of each source: log weights, of shape (sources,).

    The mixture's prior counts as `prior_rows` rows, spread evenly over the sources.
    """
    if rule == "batch":
        product: Array = log_softmax(log_ratios.sum(axis=-2, dtype=np.float64), axis=-1)
        return product
    if rule == "mixture" and log_ratios.shape[-2] > 1:
        return np.log(blend_proportions(log_ratios, prior_rows, settings))
    sources = log_ratios.shape[-1]
    return np.full(sources, -np.log(sources))


def weigh_rows(rule: str, log_weights: Array, log_ratios: Array) -> Array:
    """Each expert's weight at each row, given the batch's log weights. Rows sum to one."""
    if rule in ("mixture", "pointwise"):
        weights: Array = softmax(log_weights + log_ratios, axis=-1)
    elif rule == "map":
        best = np.argmax(log_weights + log_ratios, axis=1)
        weights = (best[:, None] == np.arange(len(log_weights))).astype(float)
    else:
        weights = np.broadcast_to(softmax(log_weights), log_ratios.shape)
    return weights


def blend_proportions(
    log_ratios: Array,
    prior_rows: Array | float,
    settings: PredictionSettings = DEFAULTS,
    present: Mask | None = None,
) -> Array:
    """The proportions π in which a blend of the sources best explains the rows, by EM.

    Leading axes hold batches that are read apart, and `present` says which rows each really has.
    """
    sources, dtype = log_ratios.shape[-1], log_ratios.dtype
    ratios = np.exp(log_ratios - log_ratios.max(axis=-1, keepdims=True))
    counted = np.ones(log_ratios.shape[:-1], dtype) if present is None else present.astype(dtype)
    prior = np.asarray(prior_rows, dtype)[..., None]
    total = counted.sum(axis=-1, keepdims=True) + prior
    proportions = np.full((*total.shape[:-1], sources), 1 / sources, dtype)
    moving = np.ones(total.shape, dtype=bool)
    for _ in range(settings.em_steps):
        # Σ_i R_ij, where R_ij ∝ π_j ℓ_j(x_i).
        counts = proportions * times(ratios.mT, counted / times(ratios, proportions))
        change = moving * ((counts + prior / sources) / total - proportions)
        proportions += change
        moving = np.abs(change).sum(axis=-1, keepdims=True) >= settings.em_tolerance
        if not moving.any():
            break
    return proportions
