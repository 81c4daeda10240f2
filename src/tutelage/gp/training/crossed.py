"""Crossed random intercepts: a row's latent value is g(x) + u_task + Σ c_level, over coded columns.

A column's levels and the tasks meet in *cells*, along which they pass Gaussian messages. That is
exact where either is nested in the other, and the means are exact at convergence in any design. A
message, like a site, is a precision and a shift on the first axis of an array.

Tasks meet only in the levels' totals, so the rows may lie in shards of whole tasks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add

import numpy as np
from scipy import sparse
from scipy.special import softmax

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.rows import Observations
from tutelage.gp.sampling import chunks
from tutelage.gp.training.sources import LocalShards, Shards

FOLDS = 8
NO_FOLD = FOLDS  # leaving this one out leaves every row in
REFITS, SWEEPS_PER_REFIT, SWEEPS = 3, 2, 4  # of g on the sample, and then of EP on all the rows
PASSES = 4  # of the messages, for each fold
VARIANCES = np.geomspace(1e-5, 100.0, 57)  # among which the evidence chooses
FIRST_VARIANCE, FIRST_DISPERSION, LONGEST_STEP = 0.2, 0.5, 1.5
MOST_LINEAR, MOST_BENT, MOST_PAIRED = 100, 16, 10  # inputs of g
KNOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # quantiles, at which g bends
RIDGE_STEPS = 5
# Beforehand a shift is as likely to be any of these, and so is as often slight as not.
SHIFTS = np.sort(np.outer([-1, 1], np.geomspace(1e-3, 10.0, 400)), axis=None)


@dataclass(frozen=True)
class CodedRows:
    """The rows of a run of whole tasks."""

    inputs: Array
    tasks: Indices  # numbered from zero
    levels: Indices  # (coded columns, rows)
    folds: Indices
    observations: Observations


@dataclass(frozen=True)
class Intercepts:
    """One column's, without each fold of the rows and, last, with them all.

    A task's own labels cannot tell its level from its codes'. `shifts` take back what they said
    of that, so a code that marks whole tasks is judged by the other tasks alone.
    """

    means: Array  # (folds + 1, latents, levels)
    shifts: Array  # (folds + 1, latents, tasks)
    log_evidence: Array  # (latents,): over a model in which the levels are all alike
    outweigh_noise: bool  # whether a row's level says more of its label than chance does


def fit_crossed(
    likelihood: Likelihood, sample: CodedRows, shards: Shards[CodedRows], counts: Sequence[int]
) -> list[Intercepts]:
    """`counts` holds each column's number of levels. g is learned on the sample."""
    function, start = _learn_function(likelihood, sample, counts)
    runs = shards.map(partial(_Run.start, function, start))
    runs, model = _swept(runs, start.unheard(), SWEEPS)
    found = [_without(fold, runs, model) for fold in range(FOLDS + 1)]
    intercepts, noise = [], model.dispersion if likelihood.dispersion_range else 1.0
    for column, said in enumerate(model.said):
        means, shifts = map(np.array, zip(*(fold[column] for fold in found), strict=True))
        outweigh = bool(np.any(model.variances[column] > noise))
        intercepts.append(Intercepts(means, shifts, _log_evidence(said).max(axis=0), outweigh))
    return intercepts


def fit_shifts(
    likelihood: Likelihood,
    sample: CodedRows,
    doubted: CodedRows,
    draws: Iterable[Array],
    groups: Mask,
    shares: Array,
) -> Array:
    """Quantiles of how far the one latent value of each group of `doubted` rows lies from g + c.

    `draws` stand for each one's inputs. A group takes what those before it have left.
    """
    count = max(sample.levels.max(), doubted.levels.max()) + 1
    function, model = _learn_function(likelihood, sample, [count])
    values = np.vstack([function(own) for own in draws])
    means = values.mean(axis=1) + doubted.observations.offsets
    means += _mean(model.posterior(0))[0, doubted.levels[0]]
    found = []
    for rows in map(np.flatnonzero, groups):
        own = doubted.observations[rows].for_components()
        belief = means[rows] + SHIFTS[None, :, None], values[rows].var(axis=1), model.dispersion
        chances = softmax(likelihood.log_density(own.targets, *belief) @ own.weights)
        found.append(np.interp(shares, np.cumsum(chances) - chances / 2, SHIFTS))
        means[rows] += chances @ SHIFTS
    return np.array(found)


@dataclass(frozen=True)
class _Model:
    likelihood: Likelihood
    said: tuple[Array, ...]  # for each column, (2, latents, levels): the sum of their messages
    variances: Array  # (columns + 1, latents, 1): the tasks' is last
    dispersion: Array

    def unheard(self) -> "_Model":
        return replace(self, said=tuple(map(np.zeros_like, self.said)))

    def prior(self, column: int) -> Array:
        return np.array([1 / self.variances[column], 0 * self.variances[column]])

    def posterior(self, column: int) -> Array:
        posterior: Array = self.said[column] + self.prior(column)
        return posterior


@dataclass(frozen=True)
class _Cells:
    of_row: Indices
    tasks: Indices
    levels: Indices

    @classmethod
    def of(cls, tasks: Indices, levels: Indices) -> "_Cells":
        width = levels.max() + 1
        pairs, of_row = np.unique(tasks.astype(np.int64) * width + levels, return_inverse=True)
        return cls(of_row, *np.divmod(pairs, width))


@dataclass(frozen=True)
class _Run:
    rows: CodedRows
    cells: tuple[_Cells, ...]
    fixed: Array  # (latents, rows): the offsets, and g
    sites: Array  # (2, latents, rows), of one copy of each row
    sent: tuple[Array, ...]  # for each column, (2, latents, cells): the messages to its levels
    sums: Array | None = None  # what the last EP update found of the tasks and the dispersion

    @classmethod
    def start(cls, function: "_Function", model: _Model, rows: CodedRows) -> "_Run":
        fixed = rows.observations.offsets + function(rows.inputs)
        given = rows.observations.targets, fixed, model.variances.sum(axis=0), model.dispersion
        cells = tuple(_Cells.of(rows.tasks, levels) for levels in rows.levels)
        sent = tuple(np.zeros((2, len(fixed), len(own.tasks))) for own in cells)
        return cls(rows, cells, fixed, np.array(model.likelihood.first_site(*given)), sent)

    def unsent(self) -> "_Run":
        return replace(self, sent=tuple(map(np.zeros_like, self.sent)))


@dataclass(frozen=True)
class _Exchange:
    """What reaches each cell of one column, given the other columns' means."""

    run: _Run
    model: _Model
    column: int
    left_out: int = NO_FOLD

    @cached_property
    def rest(self) -> Array:
        """Each row's latent value, but for its task and this column."""
        others = (k for k in range(len(self.run.cells)) if k != self.column)
        means = (_at(_mean(self.model.posterior(k)), self.run.rows.levels[k]) for k in others)
        return sum(means, self.run.fixed)

    @cached_property
    def sites(self) -> Array:
        precision, shift = self.run.sites
        return np.array([precision, shift - precision * self.rest])

    @cached_property
    def from_rows(self) -> Array:
        rows = self.run.rows
        weights = rows.observations.weights * (rows.folds != self.left_out)
        return _totals(self.sites * weights, self.run.cells[self.column].of_row)

    @cached_property
    def from_level(self) -> Array:
        levels = self.run.cells[self.column].levels
        cavity: Array = _at(self.model.posterior(self.column), levels) - self.run.sent[self.column]
        return cavity

    @cached_property
    def to_task(self) -> Array:
        return _passed_on(self.from_rows, self.from_level)

    @cached_property
    def of_tasks(self) -> Array:
        return _totals(self.to_task, self.run.cells[self.column].tasks)

    @cached_property
    def from_task(self) -> Array:
        """From its other cells, with no prior."""
        others: Array = _at(self.of_tasks, self.run.cells[self.column].tasks) - self.to_task
        return others

    def to_level(self, task_prior: Array | float) -> Array:
        return _passed_on(self.from_rows, self.from_task + task_prior)


def _passed_on(of_sum: Array, of_other: Array) -> Array:
    """What is known of one term, from what is known of a sum and of its other term."""
    (p, s), (q, h) = of_sum, of_other
    passed: Array = np.array([p * q, s * q - p * h]) / np.maximum(p + q, 1e-100)
    return passed


def _mean(message: Array) -> Array:
    mean: Array = message[1] / message[0]
    return mean


def _at(values: Array, groups: Indices) -> Array:
    return values.take(groups, axis=-1)  # several times faster than indexing


def _totals(values: Array, groups: Indices, count: int = 0) -> Array:
    """Along the last axis."""
    flat = [np.bincount(groups, own, count) for own in values.reshape(-1, len(groups))]
    return np.reshape(flat, (*values.shape[:-1], -1))


def _log_evidence(said: Array) -> Array:
    """Of each of the variances, over that of none. Of shape (variances, latents)."""
    p, s = said
    return np.array([(s * s / (p + 1 / v) - np.log1p(p * v)).sum(axis=-1) / 2 for v in VARIANCES])


def _send(model: _Model, column: int, left_out: int, run: _Run) -> _Run:
    sent = _Exchange(run, model, column, left_out).to_level(model.prior(-1))
    return replace(run, sent=(*run.sent[:column], sent, *run.sent[column + 1 :]))


def _heard(column: int, count: int, run: _Run) -> Array:
    return _totals(run.sent[column], run.cells[column].levels, count)


def _pass(runs: Shards[_Run], model: _Model, left_out: int) -> tuple[Shards[_Run], _Model]:
    said = list(model.said)
    for column, own in enumerate(said):
        runs = runs.map(partial(_send, model, column, left_out))
        said[column] = runs.reduce(partial(_heard, column, own.shape[-1]), add)
        model = replace(model, said=tuple(said))
    return runs, model


def _matched(model: _Model, run: _Run) -> _Run:
    """With EP's next sites. A row's cavity is that of its cell in the last column."""
    at, observations = _Exchange(run, model, -1), run.rows.observations
    task, level = at.from_task + model.prior(-1), at.from_level
    cell = _passed_on(task, level * np.reshape([1, -1], (2, 1, 1))) + at.from_rows
    cavity = _at(cell, run.cells[-1].of_row) - at.sites * np.minimum(observations.weights, 1.0)
    mean, variance = at.rest + _mean(cavity), 1 / cavity[0]
    tilt = model.likelihood.tilt(observations.targets, mean, variance, model.dispersion)
    sites = run.sites + model.likelihood.damping * (np.array(tilt.site(mean, variance)) - run.sites)
    pulls = tilt.dispersion_gradient, tilt.dispersion_information
    on_dispersion = [np.sum(observations.weights * own) for own in pulls]
    return replace(run, sites=sites, sums=np.append(_log_evidence(at.of_tasks), on_dispersion))


def _swept(runs: Shards[_Run], model: _Model, sweeps: int) -> tuple[Shards[_Run], _Model]:
    """Each sweep passes the messages twice, and updates the sites, variances and dispersion."""
    for _ in range(sweeps):
        runs, model = _pass(*_pass(runs, model, NO_FOLD), NO_FOLD)
        runs = runs.map(partial(_matched, model))
        sums = runs.reduce(_sums, add)
        evidence = [*map(_log_evidence, model.said), sums[:-2].reshape(len(VARIANCES), -1)]
        model = replace(model, variances=VARIANCES[np.argmax(evidence, axis=1)][..., None])
        if bounds := model.likelihood.dispersion_range:
            step = np.clip(sums[-2] / (sums[-1] + 1), -LONGEST_STEP, LONGEST_STEP)
            model = replace(model, dispersion=np.clip(model.dispersion * np.exp(step), *bounds))
    return runs, model


def _sums(run: _Run) -> Array:
    assert run.sums is not None
    return run.sums


def _without(fold: int, runs: Shards[_Run], model: _Model) -> list[tuple[Array, Array]]:
    """Each column's means and shifts. The messages start afresh, and so never hear of the fold."""
    runs, model = runs.map(_Run.unsent), model.unheard()
    for _ in range(PASSES):
        runs, model = _pass(runs, model, fold)
    return [
        (_mean(model.posterior(k)), np.hstack(list(runs.collect(partial(_shifts, model, k, fold)))))
        for k in range(len(model.said))
    ]


def _shifts(model: _Model, column: int, fold: int, run: _Run) -> Array:
    """How far a task's levels move, on average, once its own level has no prior."""
    at, cells = _Exchange(run, model, column, fold), run.cells[column]
    moves = _mean(at.from_level + at.to_level(0.0)) - _mean(at.from_level + run.sent[column])
    sizes = np.bincount(cells.of_row)
    shifts: Array = _totals(moves * sizes, cells.tasks) / np.bincount(cells.tasks, sizes)
    return shifts


@dataclass(frozen=True)
class _Function:
    """g: lines in the inputs that go most with the outcome, bends in some, and products of two."""

    ranked: Indices
    knots: Array  # (knots, bent inputs)
    baseline: Array  # (latents, 1)
    weights: Array | None = None  # (latents, terms)

    def terms(self, inputs: Array) -> list[Array]:
        """By kind. Those of a kind share a prior variance."""
        linear = inputs[:, self.ranked].astype(float)
        bends = np.abs(linear[:, None, : self.knots.shape[1]] - self.knots).reshape(len(inputs), -1)
        first, second = np.triu_indices(min(len(self.ranked), MOST_PAIRED), 1)
        return [np.ones((len(inputs), 1)), linear, bends, linear[:, first] * linear[:, second]]

    def __call__(self, inputs: Array) -> Array:
        values = self.baseline + np.zeros(len(inputs))
        if self.weights is not None:
            for rows in chunks(len(inputs), self.weights.shape[1]):
                values[:, rows] += self.weights @ np.hstack(self.terms(inputs[rows])).T
        return values


def _learn_function(
    likelihood: Likelihood, sample: CodedRows, counts: Sequence[int]
) -> tuple[_Function, _Model]:
    latents, observations = sample.observations.shape[0], sample.observations
    variances = np.full((len(counts) + 1, latents, 1), FIRST_VARIANCE)
    said = tuple(np.zeros((2, latents, count)) for count in counts)
    model = _Model(likelihood, said, variances, np.array([FIRST_DISPERSION]))
    baseline = likelihood.baseline(observations, 0.0) + np.zeros((latents, 1))
    at = observations.targets, baseline + observations.offsets, model.dispersion
    ranked = _by_link(sample.inputs, observations.weights * likelihood.at_point(*at).gradient)
    knots = np.quantile(sample.inputs[:, ranked[:MOST_BENT]], KNOTS, axis=0)
    function = _Function(ranked[:MOST_LINEAR], knots, baseline)
    terms = function.terms(sample.inputs)
    kinds = np.repeat(np.arange(len(terms)), [kind.shape[1] for kind in terms])
    design, known = np.hstack(terms), baseline + observations.offsets
    run = _Run.start(function, model, sample)
    for _ in range(REFITS):
        found = [_ridge(*_whitened(run, model, k, design, known[k]), kinds) for k in range(latents)]
        run = replace(run, fixed=known + np.array(found) @ design.T)
        runs, model = _swept(LocalShards((run,)), model, SWEEPS_PER_REFIT)
        (run,) = runs.collect(lambda own: own)
    return replace(function, weights=np.array(found)), model


def _by_link(inputs: Array, pulls: Array) -> Indices:
    """The inputs in the order in which they, or their sizes, go with the labels' pulls."""
    centred, pulls = inputs - inputs.mean(axis=0), pulls - pulls.mean(axis=1, keepdims=True)
    links = ((pulls @ centred) ** 2 + (pulls @ np.abs(centred)) ** 2).sum(axis=0)
    return np.argsort(-links / ((centred**2).sum(axis=0) + 1e-9), kind="stable")


def _whitened(
    run: _Run, model: _Model, latent: int, design: Array, known: Array
) -> tuple[Array, Array]:
    """The sites as a regression. Each group loses the share of its mean that its intercept takes.

    For one grouping that is generalised least squares, and for several it is near.
    """
    precision, shift = run.sites[:, latent] * run.rows.observations.weights
    table = np.column_stack([design, shift / np.maximum(precision, 1e-100) - known])
    groupings = *run.rows.levels, run.rows.tasks
    for groups, variance in zip(groupings, model.variances[:, latent], strict=True):
        totals = np.maximum(np.bincount(groups, precision), 1e-100)
        shares = (1 - 1 / np.sqrt(1 + variance * totals)) / totals
        by_group = sparse.csr_array((precision * shares[groups], (groups, np.arange(len(groups)))))
        table -= (by_group @ table)[groups]
    table *= np.sqrt(precision)[:, None]
    products = table.T @ table
    return products[:-1, :-1], products[:-1, -1]


def _ridge(gram: Array, shift: Array, kinds: Indices) -> Array:
    """The weights, with MacKay's updates to the prior variance of each kind of term."""
    variances = np.full(kinds.max() + 1, FIRST_VARIANCE)
    for _ in range(RIDGE_STEPS):
        variances[0] = VARIANCES[-1]  # the constant's
        covariance = np.linalg.inv(gram + np.diag(1 / variances[kinds]))
        weights: Array = covariance @ shift
        numbers = np.bincount(kinds, 1 - covariance.diagonal() / variances[kinds])
        squares = np.bincount(kinds, weights**2)
        variances = np.clip(squares / np.maximum(numbers, 1e-9), 1e-8, VARIANCES[-1])
    return weights
