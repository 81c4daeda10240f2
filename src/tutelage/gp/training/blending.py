"""Weighing the members, by how they predict rows and sources that are held out.

The gate's temperature and each population's spread are chosen on the same predictions.
"""

from dataclasses import dataclass, replace

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.likelihoods.base import Likelihood
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.members import GATED, MemberWeights, as_gated
from tutelage.gp.training import held_out
from tutelage.gp.training.held_out import HeldOutGate, HeldOutMember, Resamples, SampleFit
from tutelage.gp.training.sources import Sources

# The prior on the weights. One imagined task, of this weight, is far from the data, where only the
# gated kernels and the trees stay bounded. And only the trees are held out whole, since the others'
# hyperparameters saw every label: so the trees get imagined rows for each of those.
FAR_TASKS, ROWS_FOR_PARAMETER = 0.5, 0.5
LEAST_WEIGHT = 0.04  # below this, a member does not repay its cost
# Past FREE_ROWS a member must also gain this much in a row's log density for each further row.
FREE_ROWS, GAIN_FOR_ROW, MOST_GAIN = 100_000, 2e-9, 1.5e-3
ROW_GROUPS = 40  # resampled in place of tasks, for the weights of known tasks


@dataclass(frozen=True)
class Candidate:
    fit: SampleFit
    has_kernel: bool = False
    has_context: bool = False
    has_trees: bool = False


@dataclass(frozen=True)
class Blend:
    """Everything but `kept` is of the members that are kept."""

    kept: Indices  # positions among the candidates; the first always is
    weights: MemberWeights
    likelihoods: list[Likelihood]
    widenings: list[float]

    @classmethod
    def of_all(
        cls, weights: MemberWeights, likelihoods: list[Likelihood], widenings: list[float]
    ) -> "Blend":
        known, batch, alone = weights.known, weights.batch, weights.alone
        kept = np.union1d([0], np.flatnonzero(known + batch.sum(axis=1) + alone.sum(axis=1)))
        weights = replace(weights, known=known[kept], batch=batch[kept], alone=alone[kept])
        return cls(kept, weights, [likelihoods[k] for k in kept], [widenings[k] for k in kept])


@dataclass(frozen=True)
class Blender:
    candidates: list[Candidate]
    sample: Sources
    all_rows: int
    rng: np.random.Generator

    def for_one_source(self) -> Blend:
        rows, resamples = self._known_rows()
        likelihoods = []
        for fit in (candidate.fit for candidate in self.candidates):
            logs = [fit.left_out(option, rows) for option in fit.calibrations]
            likelihoods.append(_calibrated(fit, np.array(logs), resamples))
        known = self._known(likelihoods, np.ones(len(likelihoods), dtype=bool))
        weights = MemberWeights(known, as_gated(known), as_gated(known))
        return Blend.of_all(weights, likelihoods, [1.0] * len(known))

    def for_sources(self, gate: Gate, *, always_context: bool) -> tuple[Blend, Gate]:
        sample, folds = self.sample, held_out.draw_folds(self.sample.rows, self.rng)
        rows = np.concatenate([fold.rows for fold in folds])
        given = sample.rows.tasks[rows], sample.observations.weights[rows]
        resamples = Resamples.draw(*given, self.rng)
        members = [HeldOutMember.of(candidate.fit, folds) for candidate in self.candidates]
        found = [_population(member, resamples) for member in members]
        likelihoods, widenings, fresh = map(list, zip(*found, strict=True))

        experts = [m.expert_densities(own) for m, own in zip(members, likelihoods, strict=True)]
        has_kernel, has_context = np.array(
            [(c.has_kernel, c.has_context) for c in self.candidates]
        ).T
        densities = [np.array(fold) for fold in zip(*experts, strict=True)]
        gates = HeldOutGate.of(gate[sample.tasks], sample.inputs, folds)
        gate = gates.tuned(gate, [fold[has_kernel].mean(axis=0) for fold in densities], resamples)

        def stacked(allowed: Mask, prior_rows: Array | None) -> tuple[Array, Array]:
            gated = gates.gated([fold[:, None] for fold in densities], gate.temperature, prior_rows)
            logs = np.stack([gated[:, 0], fresh], axis=1)
            weights = self._stacked(logs, allowed, resamples, FAR_TASKS)
            return weights, _blended(weights, logs)

        allowed = np.ones(len(members), dtype=bool)
        allowed[0] = not (always_context and has_context.any())
        batch, once_read = stacked(allowed, np.array([gate.prior_rows]))
        alone, unread = stacked(~has_context, None)
        known = self._known(likelihoods, allowed)

        # Reading also gains by finding a twin, whose rows are predicted as a source's own are.
        assert gate.twins is not None
        twin, alike = gate.twins.prior, gate.twins.alike
        as_known = _blended(known, self._left_out(likelihoods, rows))
        gains = once_read - unread + twin * (1 - alike) * (as_known - unread)
        gain = float(np.average(gains, weights=resamples.weights.mean(axis=0)))
        return Blend.of_all(MemberWeights(known, batch, alone, gain), likelihoods, widenings), gate

    def _known(self, likelihoods: list[Likelihood], allowed: Mask) -> Array:
        rows, resamples = self._known_rows()
        return self._stacked(self._left_out(likelihoods, rows)[:, None], allowed, resamples)[:, 0]

    def _known_rows(self) -> tuple[Indices, Resamples]:
        rows = self.rng.permutation(len(self.sample.inputs))[: held_out.SCORED_ROWS]
        groups = np.arange(len(rows)) % ROW_GROUPS
        return rows, Resamples.draw(groups, self.sample.observations.weights[rows], self.rng)

    def _left_out(self, likelihoods: list[Likelihood], rows: Indices) -> Array:
        pairs = zip(self.candidates, likelihoods, strict=True)
        return np.array([candidate.fit.left_out(own, rows) for candidate, own in pairs])

    def _stacked(
        self, log_densities: Array, allowed: Mask, resamples: Resamples, far_tasks: float = 0.0
    ) -> Array:
        """Of shape (members, ways), from log densities of shape (members, ways, rows)."""
        _, ways, rows = log_densities.shape
        kernels, trees = np.array([(c.has_kernel, c.has_trees) for c in self.candidates]).T
        used, trees = (np.repeat(mask[:, None], ways, axis=1) for mask in (allowed, trees))
        bounded = (kernels[:, None] | trees) & (np.arange(ways) == GATED)
        kernel = self.candidates[0].fit.optimiser
        optimism = ROWS_FOR_PARAMETER * kernel.basis.freedom / len(kernel.inputs)
        counts = rows * np.array([far_tasks / resamples.groups, optimism * trees.any()])
        weights, favoured = np.zeros(used.shape), np.column_stack([bounded[used], trees[used]])
        weights[used] = resamples.stack(log_densities[used], favoured, counts)
        return self._pruned(weights, log_densities)

    def _pruned(self, shares: Array, log_densities: Array) -> Array:
        heavy = (shares.sum(axis=1, keepdims=True) >= LEAST_WEIGHT) & (shares >= LEAST_WEIGHT / 3)
        kept = shares * heavy
        least_gain = np.clip(GAIN_FOR_ROW * (self.all_rows - FREE_ROWS), 0.0, MOST_GAIN)
        # The first member is fitted in any case.
        for member in range(len(kept) - 1, 0, -1) if least_gain else ():
            without = kept * (np.arange(len(kept)) != member)[:, None]
            if without.any():
                gains = _blended(kept, log_densities) - _blended(without, log_densities)
                kept = kept if gains.mean() >= least_gain else without
        pruned: Array = kept / kept.sum()
        return pruned


def _blended(weights: Array, log_densities: Array) -> Array:
    used = weights > 0
    logs = np.log(weights[used] / weights.sum())[:, None] + log_densities[used]
    total: Array = np.logaddexp.reduce(logs, axis=0)
    return total


def _population(member: HeldOutMember, resamples: Resamples) -> tuple[Likelihood, float, Array]:
    """The member's calibration and widening, and its population's log densities under them."""
    likelihood = member.fit.optimiser.likelihood
    if len(member.fit.calibrations) > 1:
        logs = member.population_densities(member.fit.calibrations, np.ones(1))[:, 0]
        likelihood = _calibrated(member.fit, logs, resamples)
    logs = member.population_densities([likelihood], held_out.WIDENINGS)[0]
    widening = np.exp(resamples.average_best(logs, np.log(held_out.WIDENINGS)[:, None]))
    return likelihood, float(widening[0]), member.population_densities([likelihood], widening)[0, 0]


def _calibrated(fit: SampleFit, log_densities: Array, resamples: Resamples) -> Likelihood:
    """Half way to the best, since the final basis is finer and needs less correction."""
    best = resamples.average_best(log_densities, np.arange(len(log_densities), dtype=float))
    return fit.calibrations[int(best / 2)]
