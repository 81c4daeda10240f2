"""The default model's fitted state, and its predictions for one task's rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.kernel import KernelBasis
from tutelage.gp.inference.experts import Experts
from tutelage.gp.inference.nesting import Belief
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.mixture.draws import AHEAD
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.predictive import PredictiveMixture
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.mixture.simplified import packed, pruned
from tutelage.gp.rows import Observations
from tutelage.gp.training.final_ep import Convergence
from tutelage.inspection.explanations import typical_rows
from tutelage.inspection.novelty import NoveltyTest
from tutelage.inspection.task_effects import SourcePredictions
from tutelage.models.meta_gp.adapting import AdaptationData
from tutelage.models.meta_gp.parents import Parents
from tutelage.models.records import holds
from tutelage.outcomes.base import Outcome
from tutelage.persistence import schema
from tutelage.preprocessing.dates import POINTS, Outlook, at_places
from tutelage.preprocessing.gaps import Gaps
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, Groups
from tutelage.preprocessing.training import Training
from tutelage.preprocessing.weights import spaced_copies

LOST_WEIGHT = 1e-9  # at any row of a fixed task, by leaving out experts that labels have ruled out
OUTLOOK_ROWS = 16
MOST_KEPT = 128  # readings of sources are kept for later calls until there are this many


@holds(schema.FixedTask)
@dataclass(frozen=True)
class FixedTask:
    """A task that was read once, and is not read again."""

    reading: Reading
    labels: int  # how many it had had
    baselines: Array  # of its explanations. Files before format 3 have none

    @cached_property
    def served(self) -> Reading:
        return packed(self.reading)


@holds(schema.MetaEngine)
@dataclass(frozen=True)
class MetaEngine:
    ensemble: Ensemble
    novelty: NoveltyTest
    input_relevance: Array
    convergence: Convergence
    reference_rows: Array  # (rows, inputs): typical of the sources. Format 1 has none
    source_sizes: Indices  # (sources,): the rows of each. Format 1 has none
    source_offsets: Array  # likewise: the offset of a typical row of each
    gaps: Gaps
    adapted: tuple[AdaptationData, ...] = ()
    fixed: FixedTask | None = None
    parents: Parents | None = None  # of nested tasks. A fixed model has their part in its experts
    repeats: Repeats | None = None

    def require_fits(self, table: TableEncoder) -> None:
        inputs, outcome = len(table.encoder.inputs), table.outcome
        self.ensemble.require_sizes(inputs, len(table.tasks), outcome.latents)
        likelihoods = [member.experts.likelihood for member in self.ensemble.members]
        suits = all(isinstance(each, outcome.likelihoods) for each in likelihoods)
        require(suits, "the likelihood does not suit the outcome")
        require_shapes(
            (self.input_relevance, "inputs"),
            (self.novelty.frequencies, "inputs frequencies"),
            *((data.labelled[:0], "none inputs") for data in self.adapted),
            inputs=inputs,
        )
        require(all(outcome.allows(data.labels) for data in self.adapted), "a label is impossible")
        require(self.reference_rows.shape[1:] == (inputs,), "the reference rows do not fit")
        require(self.source_sizes.shape in ((0,), (len(table.tasks),)), "a source has no size")
        require(self.source_offsets.shape == self.source_sizes.shape, "a source has no offset")
        require((self.fixed is None) == (table.only_task is None), "the fixed task is incomplete")
        doubts = any(item.doubts_gap or item.doubts_other for item in table.encoder.inputs)
        described = table.encoder.columns if doubts or len(self.gaps.columns) else ()
        require(np.array_equal(self.gaps.columns, described), "the gaps are of other inputs")
        outlook, dates = self.gaps.outlook, list(table.encoder.spans)
        found = (outlook.inputs.tolist(), len(outlook.drifts)) if outlook else ([], outcome.latents)
        require(found == (dates, outcome.latents), "a date has no outlook")
        if self.fixed is not None:
            self.fixed.reading.require_fits(self.ensemble.members)
            marks = np.flatnonzero(self.gaps.rates)
            require(np.isin(self.fixed.reading.unmeasured, marks).all(), "no such gap")
        if self.parents is not None:
            self.parents.require_fits(table.tasks, len(table.schema.levels), outcome.latents)
        if self.repeats is not None:
            self.repeats.require_sizes(inputs)

    @property
    def experts(self) -> Experts:
        """Those of the kernel, without context."""
        return self.ensemble.members[0].experts

    @cached_property
    def exact(self) -> "MetaEngine":
        """Its readings know just which rows have labels, so they are never to be saved."""
        settings = replace(self.ensemble.settings, hides_rows=False)
        return replace(self, ensemble=replace(self.ensemble, settings=settings))

    @cached_property
    def reference(self) -> Array:
        """The reference rows or, in format 1, some of the inducing points, which are rows there."""
        basis = self.experts.basis
        if len(self.reference_rows) or not isinstance(basis, KernelBasis):
            return self.reference_rows
        points = basis.inducing_points[:, : len(self.input_relevance)]
        return typical_rows(points, np.ones(len(points)), self.input_relevance)

    @cached_property
    def typical_sources(self) -> SourcePredictions:
        return SourcePredictions.typical(self.ensemble, self.reference)

    def baselines(self, table: TableEncoder, batch: Batch) -> Array:
        """What the typical source gives the reference rows, and what it would in each parent.

        Of shape (levels, outputs), on the scale of explanations.
        """
        if self.fixed is not None and len(self.fixed.baselines):
            return self.fixed.baselines
        outcome, depth = table.outcome, len(table.schema.parents)
        known = self._informed(outcome).known(batch.path)[:depth] if self.parents else []
        paths = [None, *known]
        for path in set(paths) - set(self._baselines):
            shift = self._informed(outcome).inherited(path).mean if path else np.zeros(1)
            levels = self.typical_sources.raised(shift).levels(outcome.explained)
            self._baselines[path] = levels.mean(axis=0)
        return np.array([self._baselines[paths[min(k, len(known))]] for k in range(depth + 1)])

    def read(
        self, outcome: Outcome, batch: Batch, gating: str, *, together: bool = True
    ) -> Reading:
        """Read the batch's task from what `adapt` took in and, if `together`, from the batch."""
        if self.fixed is not None:
            return self.fixed.served
        data = self.data_of(batch)
        if together and batch.task is not None and self.learns_from_rows(batch):
            return self._read(outcome, batch, self._beside(data, batch), data, gating)
        key = (batch.task if self.knows(batch) else self._nearest_parent(outcome, batch)), gating
        if (reading := self._readings.get(key)) is None:
            reading = packed(self._read(outcome, batch, data.sample(), data, gating))
            if batch.task in self._adapted or len(self._readings) < MOST_KEPT:
                self._readings[key] = reading
        return reading

    def mixtures(self, reading: Reading, marked: Array) -> Iterator[PredictiveMixture]:
        """For each chunk of the rows, averaged over any inputs in doubt."""
        draws = self.gaps.draws(marked, reading.unmeasured)
        return draws.mixtures(partial(self.ensemble.predict, reading))

    def with_outlook(self, training: Training) -> "MetaEngine":
        """From what a new task is predicted to do as all the dates of some rows move together."""
        encoder = training.table.encoder
        if not encoder.spans:
            return self
        dates, spans, scores = list(encoder.spans), encoder.spans.values(), encoder.over_spans()
        clock = int(np.argmax([span.last for span in spans]))
        lengths = np.array([span.length for span in spans])
        lengths /= lengths[clock]
        rows = training.inputs[spaced_copies(training.weights, OUTLOOK_ROWS)].astype(float)
        steps = np.linspace(0, 1, POINTS)
        places = np.array([np.interp(rows[:, k], scores[j], steps) for j, k in enumerate(dates)]).T
        moves = (steps - places[:, [clock]])[..., None] / lengths
        moved = np.repeat(rows, POINTS, axis=0)
        moved[:, dates] = at_places(scores, places[:, None] + moves).reshape(-1, len(dates))
        batch = Batch(None, None, moved, np.zeros(len(moved)))
        reading = self.read(training.table.outcome, batch, "mixture")
        means = [
            sum((part.weights * part.means).sum(axis=1) for part in mixture.parts)
            for mixture in self.ensemble.predict(reading, moved)
        ]
        curve = np.hstack(means).reshape(-1, len(rows), POINTS).mean(axis=1)
        outlook = Outlook.learn(np.array(dates), scores, lengths, curve)
        return replace(self, gaps=replace(self.gaps, outlook=outlook))

    def learns_from_rows(self, batch: Batch) -> bool:
        """Unlabelled rows tell of a source only that it has stopped measuring a column."""
        return batch.source is None or bool(self._unmeasured(batch, batch.marked).size)

    def knows(self, batch: Batch) -> bool:
        """Whether the batch's task is a source, or has been read."""
        return batch.source is not None or batch.task in self._adapted or self.fixed is not None

    def unread_as_one(self, outcome: Outcome, groups: Groups) -> Groups:
        """With the tasks that it does not know as one batch with no id, or one for each parent."""
        joined = [(rows, batch) for rows, batch in groups if self.knows(batch)]
        if len(groups) - len(joined) < 2:
            return groups
        unread = defaultdict(list)
        for rows, one in (group for group in groups if not self.knows(group[1])):
            unread[self._nearest_parent(outcome, one)].append(
                (rows, one.inputs, one.offsets, one.marked)
            )
        for parent, parts in unread.items():
            rows, inputs, offsets, marked = map(np.concatenate, zip(*parts, strict=True))
            marks = marked * (marked >= AHEAD) if marked.max() >= AHEAD else None
            joined.append((rows, Batch(None, None, inputs, offsets, parent, marks)))
        return joined

    def fixed_for(
        self, table: TableEncoder, batch: Batch, gating: str
    ) -> tuple[TableEncoder, "MetaEngine"]:
        """The other sources lose their names and sizes, and go in the order of their intercepts."""
        reading = self.read(table.outcome, batch, gating)
        reading = pruned(self.ensemble, reading, batch.inputs, LOST_WEIGHT)
        order = np.argsort(self.experts.posteriors[0].means[:, -1], kind="stable")
        places = np.argsort(order)
        active = tuple(replace(part, sources=places[part.sources]) for part in reading.active)
        tasks = tuple(
            table.tasks[source] if source == batch.source else f"(source {place + 1})"
            for place, source in enumerate(order.tolist())
        )
        embeddings, ensemble = self.novelty.embeddings, self.ensemble
        if inherited := self._inherited(table.outcome, batch):
            ensemble = ensemble.raised(inherited.mean)
        engine = replace(
            self,
            ensemble=ensemble.beside(batch.source, order),
            novelty=replace(self.novelty, embeddings=embeddings[np.argsort(embeddings[:, 0])]),
            source_sizes=np.empty(0, dtype=np.intp),
            source_offsets=np.empty(0),
            adapted=(),
            parents=None,
            fixed=FixedTask(
                replace(reading, active=active),
                self.label_count(batch),
                self.baselines(table, batch),
            ),
        )
        encoder = table.encoder.fixed_for(batch.source)
        return replace(table, encoder=encoder, tasks=tasks, only_task=batch.task or ""), engine

    def observations(
        self, outcome: Outcome, inputs: Array, labels: Array, offsets: Array
    ) -> Observations:
        observations = outcome.observations(labels, offsets, np.ones(len(labels)))
        return self.ensemble.noise.scaled(observations, inputs)

    def source_weights(self, outcome: Outcome, batch: Batch, gating: str) -> Array:
        if self.fixed is not None:
            return self.ensemble.source_weights(self.fixed.served, batch.inputs)
        data = self.data_of(batch)
        rows = data.sample() if batch.task is None else self._beside(data, batch)
        reading = self._read(outcome, batch, rows, data, gating, may_sample=False)
        return self.ensemble.source_weights(reading, batch.inputs)

    def task_correlation(self) -> Array:
        correlations = [posterior.prior.correlation() for posterior in self.experts.posteriors]
        mean: Array = np.mean(correlations, axis=0)
        return mean

    def relevance(self) -> Array:
        return self.input_relevance

    def data_of(self, batch: Batch) -> AdaptationData:
        """What `adapt` has taken in for the batch's task."""
        found = self._adapted.get(batch.task)
        return found or AdaptationData.empty(batch.task, batch.inputs.shape[1])

    def label_count(self, batch: Batch) -> int:
        return len(self.data_of(batch).labels) if self.fixed is None else self.fixed.labels

    def _beside(self, data: AdaptationData, batch: Batch) -> Array:
        """The rows that stand for a task once the batch is among them, as after `adapt`."""
        return data.with_unlabelled(batch.marked, self.ensemble.settings.most_in_batch).sample()

    def _read(
        self,
        outcome: Outcome,
        batch: Batch,
        rows: Array,
        data: AdaptationData,
        gating: str,
        *,
        may_sample: bool = True,
    ) -> Reading:
        gaps = self.gaps
        unmeasured = self._unmeasured(batch, rows)
        draws = gaps.draws(data.labelled, unmeasured)
        labelled = draws.filled()
        reading = self.ensemble.read(
            batch.source,
            gaps.draws(rows).filled(),
            labelled,
            self._taken_in(outcome, labelled, data),
            gating,
            may_sample=may_sample,
            inherited=self._inherited(outcome, batch),
            draws=draws,
        )
        return replace(reading, unmeasured=unmeasured)

    def _taken_in(self, outcome: Outcome, filled: Array, data: AdaptationData) -> Observations:
        """The labels that `adapt` was given, whose rows are these once their gaps are filled."""
        labels = self.observations(outcome, filled, data.labels, data.offsets)
        if self.repeats is None:
            return labels
        return self.repeats.discounted(labels, data.labelled * (data.labelled < AHEAD))

    def _unmeasured(self, batch: Batch, rows: Array) -> Indices:
        return np.setdiff1d(self.gaps.unmeasured(rows), batch.usual_gaps)

    def _inherited(self, outcome: Outcome, batch: Batch) -> Belief | None:
        if self.parents is None:
            return None
        inherited = self._informed(outcome).inherited(batch.path)
        return inherited if batch.source is None else self.parents.added_to(batch.source, inherited)

    def _nearest_parent(self, outcome: Outcome, batch: Batch) -> str | None:
        """The innermost that has had labels, of a task that has had none."""
        known = self._informed(outcome).known(batch.path) if self.parents else []
        return known[-1] if known else None

    def _informed(self, outcome: Outcome) -> Parents:
        """The parents, once they have heard of the labels that `adapt` took in."""
        assert self.parents is not None
        if not self._informed_parents:
            said = {}
            for data in (data for data in self.adapted if data.task and len(data.labels)):
                mean, variance = self.parents.inherited(data.task)
                prior = Belief(mean, variance + self.parents.nesting.variances[:, -1])
                rows = data.sample()[: 0 if data.task in self.parents.tasks else None]
                draws = self.gaps.draws(data.labelled, self.gaps.unmeasured(rows))
                labelled = draws.filled()
                labels = self._taken_in(outcome, labelled, data)
                features = draws.features(self.ensemble.members[0], labelled, np.empty(0))
                said[str(data.task)] = self.ensemble.level_from(features, labels, prior)
            self._informed_parents.append(self.parents.informed(said) if said else self.parents)
        return self._informed_parents[0]

    @cached_property
    def _baselines(self) -> dict[str | None, Array]:
        return {}

    @cached_property
    def _informed_parents(self) -> list[Parents]:
        return []

    @cached_property
    def _readings(self) -> dict[tuple[str | None, str], Reading]:
        """By task and rule. Threads that race to fill an entry find equal readings."""
        return {}

    @cached_property
    def _adapted(self) -> dict[str | None, AdaptationData]:
        return {data.task: data for data in self.adapted}
