"""The whole predictor, in two steps: read a task, and then predict rows from that reading."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.mixture import selection
from tutelage.gp.mixture.context import centre_of, trust
from tutelage.gp.mixture.gate import Gate
from tutelage.gp.mixture.gating import BATCH_RULES, read_batch, weigh_rows
from tutelage.gp.mixture.members import Member, MemberWeights
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.observations import Observations
from tutelage.gp.sampling import chunks, spread_sample

LEAST_CHUNK = 256


@dataclass(frozen=True)
class ActiveExperts:
    """One member's experts, as they stand for one task."""

    member: int
    weight: float
    centre: Array  # the task's, if the member has context
    sources: Indices  # (components,)
    log_weights: Array  # (components,)
    gaussians: Gaussians


@dataclass(frozen=True)
class Reading:
    """All that was made of a task. Given this, a row's prediction depends on that row alone."""

    rule: str
    active: tuple[ActiveExperts, ...]


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]  # the first has the kernel, and no context
    weights: MemberWeights
    gate: Gate | None  # None where there is one source
    settings: PredictionSettings

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require_shapes((self.weights.known, "members"), members=len(self.members))
        require((self.gate is None) == (tasks == 1), "the gate does not suit the tasks")
        if self.gate is not None:
            self.gate.require_sizes(inputs, tasks)
        for member in self.members:
            member.require_sizes(inputs, tasks, latents)

    @property
    def sources(self) -> int:
        return self.members[0].experts.sources

    def of_kernel(self) -> "Ensemble":
        """With its first member alone."""
        return replace(self, members=self.members[:1], weights=MemberWeights(*np.ones((3, 1))))

    def of_one_task(self, experts: Experts) -> "Ensemble":
        return replace(self.of_kernel(), members=(Member(experts),), gate=None)

    def read(
        self,
        source: int | None,
        inputs: Array,
        labelled: Array,
        observations: Observations,
        gating: str,
        *,
        may_sample: bool = True,
    ) -> Reading:
        """Read a task from all its rows, and any labels. A new one has no `source`."""
        settings = self.settings
        rule = "pointwise" if len(inputs) == 1 and gating in BATCH_RULES else gating
        sample = spread_sample(inputs, settings.most_read)
        log_weights = self._log_weights(source, rule, sample)
        if may_sample and rule in BATCH_RULES and not len(labelled):
            log_weights = selection.sample_sources(self.members[0].experts, log_weights, settings)
        known = source is not None
        new_weights = self.weights.of_new_task(trust(len(inputs), settings.fading_rows))
        weights = self.weights.known if known else new_weights

        active = []
        for index in np.flatnonzero(weights).tolist():
            member, own = self.members[index], log_weights
            experts, centre = member.experts, self._centre(member, source, sample)
            if len(labelled):
                features = member.features(labelled, centre)
                sources = selection.shortlist(experts, own, features, observations, settings)
                before = (
                    experts.exactly(sources) if known else selection.perturbed(experts, sources)
                )
                after, log_evidence = selection.conditioned(
                    experts.likelihood, before, features, observations, settings
                )
                own = log_softmax(own[sources] + log_evidence)
                kept = np.flatnonzero(own > np.log(settings.least_weight))
                parts = sources[kept], own[kept], after[kept]
            else:
                sources, gaussians = selection.active_experts(experts, own, settings)
                parts = sources, own[sources], gaussians
            active.append(ActiveExperts(index, float(weights[index]), centre, *parts))
        return Reading(rule, tuple(active))

    def predict(self, reading: Reading, inputs: Array) -> Iterator[PredictiveMixture]:
        """The mixture for each chunk of the rows."""
        for rows, weights in self._row_weights(reading, inputs):
            parts = []
            for active, own in zip(reading.active, weights, strict=True):
                member, gaussians = self.members[active.member], active.gaussians
                moments = gaussians.at(member.features(inputs[rows], active.centre))
                dispersions = gaussians.dispersions[:, None]
                parts.append(Components(member.experts.likelihood, own, *moments, dispersions))
            yield PredictiveMixture(tuple(parts))

    def source_weights(self, reading: Reading, inputs: Array) -> Array:
        """Each source's weight, averaged over the rows."""
        totals = np.zeros(self.sources)
        for _, weights in self._row_weights(reading, inputs):
            for active, own in zip(reading.active, weights, strict=True):
                totals[active.sources] += own.sum(axis=1)
        return totals / len(inputs)

    def _centre(self, member: Member, source: int | None, sample: Array) -> Array:
        if member.context is None:
            return np.empty(0)
        if source is None:
            return centre_of(sample[:, member.context.measured], self.settings.median_prior_rows)
        centre: Array = member.context.centres[source]
        return centre

    def _log_weights(self, source: int | None, rule: str, sample: Array) -> Array:
        if source is not None or self.gate is None:
            return np.where(np.arange(self.sources) == (source or 0), 0.0, -np.inf)
        settings = self.settings
        sample = spread_sample(
            sample, max(settings.least_read, settings.read_cells // self.sources)
        )
        return read_batch(rule, self.gate.log_ratios(sample), self.gate.prior_rows, settings)

    def _row_weights(self, reading: Reading, inputs: Array) -> Iterator[tuple[slice, list[Array]]]:
        """Chunks of rows, with each member's weights there, of shape (components, rows)."""
        used = np.unique(np.concatenate([active.sources for active in reading.active]))
        gate = self.gate[used] if self.gate is not None and len(used) > 1 else None
        experts = self.members[0].experts
        width = experts.basis.size + len(used) * len(experts.posteriors)
        for rows in chunks(len(inputs), width, LEAST_CHUNK):
            count = rows.stop - rows.start
            log_ratios = np.zeros((count, 1)) if gate is None else gate.log_ratios(inputs[rows])
            weights = []
            for active in reading.active:
                own = log_ratios[:, np.searchsorted(used, active.sources)]
                weights.append(active.weight * weigh_rows(reading.rule, active.log_weights, own).T)
            yield rows, weights
