"""Choosing the rows whose labels would most improve the predictions over a task.

Functions are drawn from the task's mixture, and give the covariance K of what is expected of each
pair of rows. By linear Bayes, a label at x lowers the variance at t by K(t, x)² / Var(y_x), and
that needs no label. Over the variance of t's own outcome, the fall is about twice the gain in log
score. The best row is taken, K is updated, and so on, so that like rows are not taken twice.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tutelage import _limits as limits
from tutelage._progress import track
from tutelage._words import counted, listed, notice, quoted, require
from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.bases.base import Features
from tutelage.gp.likelihoods.base import NumericLikelihood
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.reading import ActiveExperts, Reading
from tutelage.gp.mixture.simplified import component_weights
from tutelage.gp.sampling import chunks, spread_positions
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, read_case_ids

DRAWS = 1_024
# A large pool is searched through a sample, and another sample stands for the rows to be predicted.
CANDIDATES, TARGETS = 3_000, 600
MOST_CLASSES = 12  # those most in doubt


def suggest(
    table: TableEncoder,
    ensemble: Ensemble,
    frame: pd.DataFrame,
    size: int,
    ids: Any,
    *,
    read: Callable[[Batch], Reading],
    labelled: Callable[[Batch, Indices | None], Mask],
) -> Indices:
    """`labelled` says which of a task's rows, with their ids if any, have a label already."""
    limits.require_count("size", size, limits.SUGGESTED_ROWS)
    require(len(frame), "X has no rows to choose from.")
    batches = table.batches(frame)
    cases = None if ids is None else read_case_ids(ids, frame.index, [rows for rows, _ in batches])
    chosen, short = [], {}
    for rows, batch in track(batches, "Choosing for tasks"):
        if batch.task is None:
            raise ValueError(
                f"Column {table.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row is from."
            )
        free = ~labelled(batch, None if cases is None else cases[rows])
        count = min(size, int(free.sum()))
        if count < size:
            short[batch.task] = count
        if count:
            offsets = table.outcome.exposure_slope * batch.offsets
            given = ensemble, read(batch), batch.inputs, offsets
            chosen += rows[
                list(track(worth_labelling(*given, free, count), "Rows", count))
            ].tolist()
    if short:
        found = ", ".join(
            f"{quoted(task)} has {count:,}" for task, count in list(short.items())[:5]
        )
        notice(
            f"{counted(len(short), 'task')} had fewer than {counted(size, 'row')} without a label, "
            f"and all of those are suggested: {found}."
        )
    return np.array(chosen, dtype=np.intp)


@dataclass(frozen=True)
class Draws:
    """What each drawn function expects of some rows."""

    values: Array  # (outputs, draws, rows): class probabilities, or latent values
    noise: Array  # (outputs, rows): the variance of a label about that, summed over the draws


def worth_labelling(
    ensemble: Ensemble, reading: Reading, inputs: Array, offsets: Array, free: Mask, size: int
) -> Iterator[int]:
    """Positions among the rows that are `free`, the most useful first."""
    targets = spread_positions(inputs, TARGETS)
    candidates = np.flatnonzero(free)
    candidates = candidates[spread_positions(inputs[candidates], max(CANDIDATES, size))]
    rows, places = np.unique(np.append(targets, candidates), return_inverse=True)
    draws = _draw(ensemble, reading, inputs[rows], offsets[rows])
    for best in _greedy(draws, places[: len(targets)], places[len(targets) :], size):
        yield int(candidates[best])


def _greedy(draws: Draws, targets: Indices, candidates: Indices, size: int) -> Iterator[int]:
    apart = draws.values
    apart -= apart.mean(axis=1, keepdims=True)
    apart /= np.sqrt(apart.shape[1], dtype=apart.dtype)
    variances, noise = np.einsum("csi,csi->ci", apart, apart), draws.noise / apart.shape[1]
    outputs = np.argsort(-variances.sum(axis=1), kind="stable")[:MOST_CLASSES]
    apart, variances, noise = apart[outputs], variances[outputs], noise[outputs] + 1e-9
    scaled = apart[..., targets] / np.sqrt(variances + noise, dtype=apart.dtype)[:, None, targets]
    apart, variances, noise = (array[..., candidates] for array in (apart, variances, noise))
    covariances = scaled.mT @ apart  # (outputs, targets, candidates)
    # The rows of a Cholesky factor, by which the labels so far have lowered K among the candidates.
    factor = np.zeros((len(apart), size, len(candidates)), apart.dtype)
    taken = np.zeros(len(candidates), dtype=bool)
    for step in range(size):
        totals = np.maximum(variances, 0.0) + noise
        gains = (np.einsum("cti,cti->ci", covariances, covariances) / totals).sum(axis=0)
        best = int(np.argmax(np.where(taken, -1.0, gains)))
        yield best
        taken[best] = True
        for c, root in enumerate(np.sqrt(totals[:, best]).tolist()):
            earlier = factor[c, :step]
            link = (apart[c, :, best] @ apart[c] - earlier[:, best] @ earlier) / root
            covariances[c] -= np.outer(covariances[c, :, best] / root, link)
            factor[c, step], variances[c] = link, variances[c] - link * link


def _draw(ensemble: Ensemble, reading: Reading, inputs: Array, offsets: Array) -> Draws:
    rng = np.random.default_rng(0)
    shares = [weights.mean(axis=1) for weights in component_weights(ensemble, reading, inputs)]
    ends = np.round(DRAWS / 2 * np.cumsum(np.concatenate(shares))).astype(np.intp)
    counts = np.split(np.diff(ends, prepend=0), np.cumsum([len(own) for own in shares])[:-1])
    latents = len(reading.active[0].gaussians.means)
    values = np.empty((latents, 2 * ends[-1], len(inputs)), np.float32)
    noise, first = np.zeros((latents, len(inputs))), 0
    for active, count in zip(reading.active, counts, strict=True):
        member = ensemble.members[active.member]
        likelihood, features = member.experts.likelihood, member.features(inputs, active.centre)
        components = np.repeat(np.arange(len(count)), count)
        for own, latent, rest in _latents(active, components, features, rng):
            drawn = np.s_[:, first : first + len(own)]
            first += len(own)
            if isinstance(likelihood, NumericLikelihood):
                values[drawn] = latent
                dispersions = active.gaussians.dispersions[own, None] * ensemble.noise(inputs)
                noise += (rest + likelihood.noise(latent + offsets, dispersions)).sum(axis=1)
            else:
                values[drawn] = risks = likelihood.expectation(latent, rest)[-latents:]
                noise += (risks * (1 - risks)).sum(axis=1)
    return Draws(values, noise)


def _latents(
    active: ActiveExperts, components: Indices, features: Features, rng: np.random.Generator
) -> Iterator[tuple[Indices, Array, Array]]:
    """Some components at a time, with a draw of each and the variance that the basis misses.

    Every draw is followed by its mirror image about the component's mean.
    """
    own = active.pooled().gaussians
    spectrum, axes = np.linalg.eigh(own.covariances[:, 0])
    roots = axes * np.sqrt(np.maximum(spectrum, 0.0))[:, None]
    prior_means = 0.0 if features.prior_means is None else features.prior_means[:, None]
    for part in chunks(len(components), len(roots) * len(features), least=8):
        some = components[part]
        steps = rng.standard_normal((len(roots), len(some), roots.shape[-1])) @ roots.mT
        rest = own.amplitudes[:, some, None] * features.unexplained
        for weights in (own.means[:, some] + steps, own.means[:, some] - steps):
            yield some, weights @ features.phi.T + prior_means, rest
