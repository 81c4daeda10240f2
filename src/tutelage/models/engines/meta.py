"""The default model's fitted state, and its predictions for one task's rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.answers.reference import reference_rows
from tutelage.gp.answers.simplified import packed
from tutelage.gp.answers.source_effects import SourcePredictions
from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.inference.experts import Experts
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.predictive import PredictiveMixture, with_offsets
from tutelage.gp.mixture.reading import Reading
from tutelage.gp.mixture.small_tasks import predict_small_tasks
from tutelage.gp.observations import Observations
from tutelage.gp.prior.kernel_basis import KernelBasis
from tutelage.gp.training.final_ep import Convergence
from tutelage.models.engines.adaptation_data import AdaptationData
from tutelage.models.engines.novelty import NoveltyTest
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import Batch, Groups


@dataclass(frozen=True)
class FixedTask:
    """A task that was read once, and is not read again."""

    reading: Reading
    labels: int  # how many it had had

    @cached_property
    def served(self) -> Reading:
        return packed(self.reading)


@dataclass(frozen=True)
class MetaEngine:
    ensemble: Ensemble
    novelty: NoveltyTest
    input_relevance: Array
    convergence: Convergence
    reference_rows: Array  # (rows, inputs): typical of the sources. Format 1 has none
    source_sizes: Indices  # (sources,): the rows of each. Format 1 has none
    source_offsets: Array  # likewise: the offset of a typical row of each
    adapted: tuple[AdaptationData, ...] = ()
    fixed: FixedTask | None = None

    def require_fits(self, table: TableEncoder) -> None:
        inputs, outcome = len(table.encoder.inputs), table.outcome
        self.ensemble.require_sizes(inputs, len(table.tasks), outcome.latents)
        likelihoods = [member.experts.likelihood for member in self.ensemble.members]
        suits = all(isinstance(each, outcome.likelihood_type) for each in likelihoods)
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
        if self.fixed is not None:
            self.fixed.reading.require_fits(self.ensemble.members)

    @property
    def experts(self) -> Experts:
        """Those of the kernel, without context."""
        return self.ensemble.members[0].experts

    @cached_property
    def reference(self) -> Array:
        """The reference rows, or else some of the inducing points, which are source rows too."""
        basis = self.experts.basis
        if len(self.reference_rows) or not isinstance(basis, KernelBasis):
            return self.reference_rows
        points = basis.inducing_points[:, : len(self.input_relevance)]
        return reference_rows(points, np.ones(len(points)), self.input_relevance)

    @cached_property
    def typical_sources(self) -> SourcePredictions:
        return SourcePredictions.typical(self.ensemble, self.reference)

    def read(self, batch: Batch, gating: str, *, may_sample: bool = True) -> Reading:
        if self.fixed is not None:
            return self.fixed.served
        data = self.data_of(batch)
        # Rows with no id are read alone, and one row says nothing as a batch.
        inputs = batch.inputs[:1] if batch.task is None else data.beside(batch.inputs)
        observations = self.observations(data.labels, data.offsets)
        return self.ensemble.read(
            batch.source, inputs, data.labelled, observations, gating, may_sample=may_sample
        )

    def joined(self, groups: Groups, gating: str) -> Groups:
        """With the small new tasks of each size as one batch, which is far quicker to predict."""
        apart: Groups = []
        by_size: dict[int, Groups] = defaultdict(list)
        for rows, batch in groups:
            new = (
                batch.source is None and batch.task is not None and batch.task not in self._adapted
            )
            small = new and self.ensemble.is_small(len(rows), gating)
            (by_size[len(rows)] if small else apart).append((rows, batch))
        for size, alike in by_size.items():
            parts = zip(*((rows, one.inputs, one.offsets) for rows, one in alike), strict=True)
            rows, inputs, offsets = map(np.concatenate, parts)
            apart.append((rows, Batch(None, None, inputs, offsets, size)))
        return apart

    def observations(self, labels: Array, offsets: Array) -> Observations:
        targets = self.experts.likelihood.targets(labels, len(self.experts.posteriors))
        return Observations(targets, np.ones(len(labels)), offsets)

    def mixtures(self, batch: Batch, gating: str) -> Iterator[PredictiveMixture]:
        """The predictive mixture, for one chunk of rows after another."""
        if batch.task_rows is None:
            mixtures = self.ensemble.predict(self.read(batch, gating), batch.inputs)
        else:
            tasks = batch.inputs.reshape(-1, batch.task_rows, batch.inputs.shape[1])
            mixtures = predict_small_tasks(self.ensemble, tasks)
        return with_offsets(mixtures, batch.offsets)

    def expectation(self, batch: Batch, gating: str) -> Array:
        return np.concatenate([mixture.expectation() for mixture in self.mixtures(batch, gating)])

    def source_weights(self, batch: Batch, gating: str) -> Array:
        reading = self.read(batch, gating, may_sample=False)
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

    @cached_property
    def _adapted(self) -> dict[str | None, AdaptationData]:
        return {data.task: data for data in self.adapted}
