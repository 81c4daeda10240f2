"""The default model at prediction: read a batch, convene the experts, and blend what they say."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.context import centre_of, in_context, trust
from tutelage.gp.council import Council, convene, convene_with_labels
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.gate import Gate
from tutelage.gp.mixing import read_batch
from tutelage.gp.sampling import chunks, spread_sample
from tutelage.models.base import Convergence
from tutelage.models.kept import Kept
from tutelage.models.novelty import Norms
from tutelage.models.tasks import Batch

# A batch is judged by a sample of its rows, the smaller the more sources there are to weigh.
MOST_READ, LEAST_READ, READ_CELLS = 4_096, 256, 2**18
LEAST_CHUNK = 256


@dataclass(frozen=True)
class Context:
    """The second set of experts, which see each row relative to its task too."""

    weight: float
    measured: Indices  # the inputs that are centred
    centres: Array  # (sources, measured)
    experts: Experts

    def require_sizes(self, inputs: int, tasks: int, classes: int) -> None:
        require(0 < self.weight <= 1, "the context's weight is not a share")
        require(np.isin(self.measured, np.arange(inputs)).all(), "the context has no such input")
        require_shapes((self.measured, "measured"), (self.centres, "tasks measured"), tasks=tasks)
        self.experts.require_sizes(inputs + len(self.measured), tasks, classes)


@dataclass(frozen=True)
class Voice:
    """One set of experts' part in the prediction of one batch."""

    share: float
    council: Council
    measured: Indices
    centre: Array

    def predict(self, inputs: Array, rule: str, log_ratios: Array) -> Array:
        seen = in_context(inputs, self.measured, self.centre)
        return self.share * self.council.predict(seen, rule, log_ratios)


@dataclass(frozen=True)
class MetaEngine:
    experts: Experts
    context: Context | None
    gate: Gate | None  # None where there is one source
    norms: Norms
    input_relevance: Array
    convergence: Convergence
    kept: tuple[Kept, ...] = ()

    def require_sizes(self, inputs: int, tasks: int, classes: int) -> None:
        self.experts.require_sizes(inputs, tasks, classes)
        claims = [(self.input_relevance, "inputs"), (self.norms.frequencies, "inputs frequencies")]
        claims += [(kept.labelled[:0], "none inputs") for kept in self.kept]
        require(
            all(np.isin(k.labels, np.arange(classes)).all() for k in self.kept), "no such class"
        )
        require((self.gate is None) == (tasks == 1), "the gate does not suit the tasks")
        if self.gate is not None:
            claims += [(self.gate.basis.log_scales, "inputs"), (self.gate.weights, "basis tasks")]
        if self.context is not None:
            self.context.require_sizes(inputs, tasks, classes)
        require_shapes(*claims, inputs=inputs, tasks=tasks)

    def predict(self, batch: Batch, gating: str) -> Array:
        rule, voices = self._read(batch, gating)
        probabilities = np.zeros((len(batch.inputs), self.experts.classes))
        for rows, log_ratios in self._gated_chunks(batch):
            for voice in voices:
                probabilities[rows] += voice.predict(batch.inputs[rows], rule, log_ratios)
        return probabilities

    def mean_weights(self, batch: Batch, gating: str) -> Array:
        rule, voices = self._read(batch, gating)
        totals = np.zeros(self.experts.sources)
        for _, log_ratios in self._gated_chunks(batch):
            for voice in voices:
                weights = voice.council.weights(rule, log_ratios)
                totals[voice.council.sources] += voice.share * weights.sum(axis=0)
        return totals / len(batch.inputs)

    def task_correlation(self) -> Array:
        correlations = [posterior.prior.correlation() for posterior in self.experts.posteriors]
        mean: Array = np.mean(correlations, axis=0)
        return mean

    def relevance(self) -> Array:
        return self.input_relevance

    def kept_of(self, batch: Batch) -> Kept:
        return self._kept.get(batch.task) or Kept.nothing(batch.task, batch.inputs.shape[1])

    def _read(self, batch: Batch, gating: str) -> tuple[str, list[Voice]]:
        """The rule that weighs this batch's rows, and each set of experts that has a say."""
        kept = self.kept_of(batch)
        # Rows with no id are read alone: as a batch they say nothing.
        read = batch.inputs[:1] if batch.task is None else kept.beside(batch.inputs)
        rule = "pointwise" if batch.task is None and gating in ("mixture", "batch") else gating
        sample = spread_sample(read, MOST_READ)
        log_weights = self._log_weights(batch.source, rule, sample)

        def voice(share: float, experts: Experts, measured: Indices, centre: Array) -> Voice:
            if not len(kept.labels):
                return Voice(share, convene(experts, log_weights), measured, centre)
            labelled = in_context(kept.labelled, measured, centre)
            signs, known = signs_of(kept.labels, experts.classes), batch.source is not None
            council = convene_with_labels(experts, log_weights, labelled, signs, known=known)
            return Voice(share, council, measured, centre)

        voices, share, context = [], 0.0, self.context
        if context is not None and batch.source is not None:
            share, centre = context.weight, context.centres[batch.source]
        elif context is not None:
            share = context.weight * trust(len(read))
            centre = centre_of(sample[:, context.measured])
        if context is not None and share > 0:
            voices.append(voice(share, context.experts, context.measured, centre))
        if share < 1:
            voices.append(voice(1 - share, self.experts, np.arange(0), np.empty(0)))
        return rule, voices

    def _log_weights(self, source: int | None, rule: str, sample: Array) -> Array:
        sources = self.experts.sources
        if source is not None or self.gate is None:
            return np.where(np.arange(sources) == (source or 0), 0.0, -np.inf)
        sample = spread_sample(sample, max(LEAST_READ, READ_CELLS // sources))
        return read_batch(rule, self.gate.log_ratios(sample), self.gate.prior_rows)

    def _gated_chunks(self, batch: Batch) -> Iterator[tuple[slice, Array]]:
        sources = self.experts.sources
        width = self.experts.basis.size + sources * len(self.experts.posteriors)
        for rows in chunks(len(batch.inputs), width, LEAST_CHUNK):
            if batch.source is not None or self.gate is None:
                yield rows, np.broadcast_to(0.0, (rows.stop - rows.start, sources))
            else:
                yield rows, self.gate.log_ratios(batch.inputs[rows])

    @cached_property
    def _kept(self) -> dict[str | None, Kept]:
        return {kept.task: kept for kept in self.kept}
