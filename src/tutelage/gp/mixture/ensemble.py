"""The whole predictor, in two steps: read a task, and then predict rows from that reading."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.condensing import Typical
from tutelage.gp.inference.conditioning import condition
from tutelage.gp.inference.dispersion import Noise
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.inference.nesting import Belief
from tutelage.gp.mixture.draws import Draws
from tutelage.gp.mixture.gate import BATCH_RULES, Gate, read_batch, weigh_rows
from tutelage.gp.mixture.members import GATED, Member, MemberWeights, as_gated, centre_of, trust
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.mixture.reading import (
    ActiveExperts,
    Reading,
    active_experts,
    alike,
    reweighed,
    sample_sources,
    spread_sources,
    to_condition,
)
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.rows import Observations
from tutelage.gp.sampling import chunks, spread_sample
from tutelage.gp.summaries import COARSENESS, LEAST_ROWS, rounded

LEAST_CHUNK = 256


@dataclass(frozen=True)
class Ensemble:
    members: tuple[Member, ...]  # the first has the kernel, and no context
    weights: MemberWeights
    gate: Gate | None  # None where there is one source
    settings: PredictionSettings
    noise: Noise = field(default_factory=Noise.even)

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require_shapes((self.weights.known, "members"), members=len(self.members))
        require((self.gate is None) == (tasks == 1), "the gate does not suit the tasks")
        self.noise.require_sizes(inputs)
        if self.gate is not None:
            self.gate.require_sizes(inputs, tasks)
        for member, needed in zip(self.members, self.weights.has_population, strict=True):
            member.require_sizes(inputs, tasks, latents)
            require(member.population or not needed, "a population is missing")

    @property
    def sources(self) -> int:
        return self.members[0].experts.sources

    @property
    def context_weight(self) -> float:
        """Of the weight that the kernel's members have in a large batch, the share with context."""
        weights = self.weights.batch.sum(axis=1)
        context = weights @ [member.context is not None for member in self.members]
        return float(context / (context + weights[0])) if context else 0.0

    def beside(self, source: int | None, order: Indices) -> "Ensemble":
        """With only what a model of one task needs of the other sources, which go in this order."""
        members = []
        for member in self.members:
            blurred = tuple(posterior.blurred(source) for posterior in member.experts.posteriors)
            members.append(
                replace(member, experts=replace(member.experts, posteriors=blurred))[order]
            )
        return replace(self, members=tuple(members), gate=self.gate and self.gate[order])

    def raised(self, levels: Array) -> "Ensemble":
        """With an amount added to each latent function of each source's experts."""
        members = (replace(one, experts=one.experts.raised(levels)) for one in self.members)
        return replace(self, members=tuple(members))

    def level_from(self, features: Features, observations: Observations, prior: Belief) -> Array:
        """What labels say of their task's level, above the typical task: precisions and shifts."""
        experts = self.members[0].experts
        size = experts.basis.size
        typical = Gaussians(
            np.array([posterior.means.mean(axis=0) for posterior in experts.posteriors])[:, None],
            np.zeros((len(experts.posteriors), 1, size, size)),
            np.zeros(1, dtype=np.intp),
            experts.amplitudes.mean(axis=1, keepdims=True),
            np.exp([experts.dispersions.centre]),
        )
        before = typical.raised(prior, experts.basis.intercept_scale)
        sites = condition(experts.likelihood, before, features, observations).sites
        sites = sites.weighted(observations.weights)
        shifts = sites.shift - sites.precision * typical.at(features)[0]
        said: Array = np.sum([sites.precision, shifts], axis=(2, 3))
        return said

    def of_kernel(self) -> "Ensemble":
        """With the experts of its first member alone."""
        return replace(self, members=self.members[:1], weights=MemberWeights.of_one())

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
        inherited: Belief | None = None,
        draws: Draws | None = None,
    ) -> Reading:
        """Read a task from a sample of its rows, and any labels. A new one has no `source`.

        With too few rows, each row that is predicted later is weighed by itself. A nested
        task has a level `inherited` from its parents. `draws` stand for labelled rows with gaps.
        """
        settings = self.settings
        coarse = settings.hides_rows and gating == "mixture"  # the other rules are exact formulas
        if coarse and len(inputs) < LEAST_ROWS:
            inputs = inputs[:0]
        rule = "pointwise" if len(inputs) < 2 and gating in BATCH_RULES else gating
        sample = spread_sample(inputs, settings.most_read)
        plain = may_sample and not len(labelled)
        small = plain and source is None and gating == "mixture"
        small = small and max(len(inputs), 1) <= settings.small_task
        log_weights, twin = self._log_weights(source, rule, sample, small=small), 0.0
        if source is None and gating == "mixture" and self.gate is not None:
            log_weights, twin = self._with_twins(log_weights, sample, len(inputs))
        weights = self.member_weights(source, gating, len(inputs), twin)
        if coarse:
            log_weights = log_softmax(rounded(log_weights - log_weights.max(), COARSENESS))
        if plain and not small and rule in BATCH_RULES:
            log_weights = sample_sources(self.members[0].experts, log_weights, settings)

        typical = None
        if settings.hides_rows and len(labelled):
            typical = Typical.of(sample, self.members[0].experts.basis)

        unlabelled, scored = [], []
        for index in np.flatnonzero(weights.any(axis=1)).tolist():
            member, centre = self.members[index], self._centre(index, source, sample)
            experts, (gated, fresh) = member.experts, weights[index].tolist()
            features_of = draws.features if draws else Member.features
            features = features_of(member, labelled, centre) if len(labelled) else None
            parts = []
            if gated:
                if small:
                    sources, gaussians = self.small_task_sources, self.small_task_experts(index)
                elif features is None:
                    sources, gaussians = active_experts(experts, log_weights, settings)
                else:
                    seen = (
                        observations.raised(inherited.mean[:, None]) if inherited else observations
                    )
                    sources, gaussians = to_condition(
                        experts, log_weights, features, seen, settings, new=source is None
                    )
                own = log_weights[sources]
                parts.append(ActiveExperts(index, gated, centre, sources, own, gaussians))
            if fresh and member.population is not None:
                whole = np.arange(0), member.population.log_weights, member.population.gaussians
                parts.append(ActiveExperts(index, fresh, centre, *whole))
            if inherited:
                level = inherited, experts.basis.intercept_scale
                parts = [replace(p, gaussians=p.gaussians.raised(*level)) for p in parts]
            if features is None:
                unlabelled += parts
            else:
                at = typical and typical.seen_by(partial(member.features, centre=centre))
                given = experts, features, observations, settings, at
                scored += [part.conditioned(*given) for part in parts]
        active = tuple(unlabelled) or reweighed(scored, len(labelled), settings)
        return Reading(rule, active, twin)

    @cached_property
    def small_task_sources(self) -> Indices:
        many = self.sources > self.settings.many_sources
        count = 2 * self.settings.sampled_sources if many else self.sources
        return spread_sources(self.members[0].experts, count)

    def small_task_experts(self, member: int) -> Gaussians:
        if member not in self._small_task_experts:
            experts, sources = self.members[member].experts, self.small_task_sources
            self._small_task_experts[member] = alike(experts, sources, self.settings)
        return self._small_task_experts[member]

    @cached_property
    def _small_task_experts(self) -> dict[int, Gaussians]:
        return {}

    def member_weights(self, source: int | None, gating: str, rows: int, twin: float) -> Array:
        """Before any labels, of shape (members, 2).

        A twin is predicted as a known task is. `twin` is its chance under the mixture rule; under
        every other, a new task is a blend of the known ones and nothing else.
        """
        known = self.weights.known
        if source is not None:
            return as_gated(known)
        plain = known * [member.context is None for member in self.members]
        plain = plain / plain.sum() if plain.any() else np.eye(len(known))[0]
        share = trust(max(rows, 1), self.settings.fading_rows)
        weights = as_gated(share * known + (1 - share) * plain)
        if gating == "mixture":
            stranger = share * self.weights.batch + (1 - share) * self.weights.alone
            weights = twin * weights + (1 - twin) * stranger
        # The sources' experts always keep a part, so that labels can turn to one of them.
        kept = weights >= self.settings.least_part
        kept[weights[:, GATED].argmax(), GATED] = True
        shares: Array = kept * weights / weights[kept].sum()
        return shares

    def predict(self, reading: Reading, inputs: Array) -> Iterator[PredictiveMixture]:
        """The mixture for each chunk of the rows."""
        centres = {active.member: active.centre for active in reading.active}
        for rows, weights in self.row_weights(reading, inputs):
            features = {k: self.members[k].features(inputs[rows], at) for k, at in centres.items()}
            parts, scales = [], self.noise(inputs[rows])
            for active, own in zip(reading.active, weights, strict=True):
                likelihood = self.members[active.member].experts.likelihood
                moments = active.gaussians.at(features[active.member])
                dispersions = active.gaussians.dispersions[:, None] * scales
                parts.append(Components(likelihood, own, *moments, dispersions))
            yield PredictiveMixture(tuple(parts))

    def source_weights(self, reading: Reading, inputs: Array) -> Array:
        """Each source's share of the gated experts' weight, averaged over the rows."""
        totals = np.zeros(self.sources)
        for _, weights in self.row_weights(reading, inputs):
            for active, own in zip(reading.active, weights, strict=True):
                if active.gated:
                    totals += np.bincount(active.sources, own.sum(axis=1), self.sources)
        shares: Array = totals / totals.sum()
        return shares

    def _centre(self, member: int, source: int | None, sample: Array) -> Array:
        context = self.members[member].context
        if context is None:
            return np.empty(0)
        if source is None:
            return centre_of(sample[:, context.measured], self.settings)
        centre: Array = context.centres[source]
        return centre

    def _log_weights(self, source: int | None, rule: str, sample: Array, *, small: bool) -> Array:
        if source is not None or self.gate is None:
            return np.where(np.arange(self.sources) == (source or 0), 0.0, -np.inf)
        settings, log_weights = self.settings, np.full(self.sources, -np.inf)
        used = self.small_task_sources if small else np.arange(self.sources)
        sample = spread_sample(
            sample, max(settings.least_read, settings.read_cells // self.sources)
        )
        log_ratios = self.gate[used].log_ratios(sample)
        log_weights[used] = read_batch(rule, log_ratios, self.gate.prior_rows, settings)
        return log_weights

    def _with_twins(self, log_weights: Array, sample: Array, rows: int) -> tuple[Array, float]:
        """The sources' log weights if a new task may be a twin of one, and the chance of that."""
        assert self.gate is not None
        twin, whose = self.gate.twinned(sample)
        if not twin:
            return log_weights, 0.0
        twin = float(expit(rounded(logit(twin), COARSENESS))) if rows else twin
        share = min(twin / self.member_weights(None, "mixture", rows, twin)[:, GATED].sum(), 1.0)
        with np.errstate(divide="ignore"):
            return np.logaddexp(log_weights + np.log1p(-share), whose + np.log(share)), twin

    def row_weights(self, reading: Reading, inputs: Array) -> Iterator[tuple[slice, list[Array]]]:
        """Chunks of rows, with each part's weights there, of shape (components, rows)."""
        used = np.unique(np.concatenate([active.sources for active in reading.active]))
        gate = self.gate[used] if self.gate is not None and len(used) > 1 else None
        if gate is not None:
            gate = replace(
                gate, temperature=gate.temperature + reading.twin * (1 - gate.temperature)
            )
        experts = self.members[0].experts
        width = experts.basis.size + len(used) * len(experts.posteriors)
        for rows in chunks(len(inputs), width, LEAST_CHUNK):
            count = rows.stop - rows.start
            log_ratios = np.zeros((count, 1)) if gate is None else gate.log_ratios(inputs[rows])
            weights = []
            for active in reading.active:
                if active.gated:
                    own = log_ratios[:, np.searchsorted(used, active.sources)]
                    shares = weigh_rows(reading.rule, active.log_weights, own).T
                else:
                    shares = np.repeat(softmax(active.log_weights)[:, None], count, axis=1)
                weights.append(active.weight * shares)
            yield rows, weights
