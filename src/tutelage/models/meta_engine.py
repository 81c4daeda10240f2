"""The default model at prediction: read a batch, convene the experts, and blend what they say."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.context import centre_of, in_context, trust
from tutelage.gp.council import Council, convene, convene_with_labels, delegates
from tutelage.gp.experts import Experts, signs_of
from tutelage.gp.gate import Gate
from tutelage.gp.mixing import BATCH_RULES, read_batch
from tutelage.gp.sampling import chunks, spread_sample
from tutelage.models.base import Convergence
from tutelage.models.kept import Kept
from tutelage.models.novelty import Norms
from tutelage.preprocessing.tasks import Batch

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
        rule, voices = self._read(batch, gating, may_delegate=True)
        probabilities = np.zeros((len(batch.inputs), self.experts.classes))
        for rows, log_ratios in self._gated_chunks(batch, voices):
            for voice in voices:
                probabilities[rows] += voice.predict(batch.inputs[rows], rule, log_ratios)
        return probabilities

    def mean_weights(self, batch: Batch, gating: str) -> Array:
        rule, voices = self._read(batch, gating, may_delegate=False)
        totals = np.zeros(self.experts.sources)
        for _, log_ratios in self._gated_chunks(batch, voices):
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

    def _read(self, batch: Batch, gating: str, *, may_delegate: bool) -> tuple[str, list[Voice]]:
        """The rule that weighs this batch's rows, and each set of experts that has a say."""
        kept = self.kept_of(batch)
        # Rows with no id are read alone, and one row says nothing as a batch.
        read = batch.inputs[:1] if batch.task is None else kept.beside(batch.inputs)
        rule = "pointwise" if len(read) == 1 and gating in BATCH_RULES else gating
        sample = spread_sample(read, MOST_READ)
        log_weights = self._log_weights(batch.source, rule, sample)
        if may_delegate and rule in BATCH_RULES and not len(kept.labels):
            log_weights = delegates(self.experts, log_weights)

        voices = []
        for share, experts, frame in self._sets(batch.source, sample, len(read)):
            if len(kept.labels):
                signs, known = signs_of(kept.labels, experts.classes), batch.source is not None
                labelled = in_context(kept.labelled, *frame)
                council = convene_with_labels(experts, log_weights, labelled, signs, known=known)
            else:
                council = convene(experts, log_weights)
            voices.append(Voice(share, council, *frame))
        return rule, voices

    def _sets(
        self, source: int | None, sample: Array, rows: int
    ) -> Iterator[tuple[float, Experts, tuple[Indices, Array]]]:
        """Each set of experts with a share above zero, and the centre that it sees rows from."""
        share, context = 0.0, self.context
        if context is not None and source is not None:
            share = context.weight
            yield share, context.experts, (context.measured, context.centres[source])
        elif context is not None and rows > 1:
            share, centre = context.weight * trust(rows), centre_of(sample[:, context.measured])
            yield share, context.experts, (context.measured, centre)
        if share < 1:
            yield 1 - share, self.experts, (np.arange(0), np.empty(0))

    def _log_weights(self, source: int | None, rule: str, sample: Array) -> Array:
        sources = self.experts.sources
        if source is not None or self.gate is None:
            return np.where(np.arange(sources) == (source or 0), 0.0, -np.inf)
        sample = spread_sample(sample, max(LEAST_READ, READ_CELLS // sources))
        return read_batch(rule, self.gate.log_ratios(sample), self.gate.prior_rows)

    def _gated_chunks(self, batch: Batch, voices: list[Voice]) -> Iterator[tuple[slice, Array]]:
        """Chunks of rows with their log ratios, which are worked out for seated sources only."""
        seated = np.unique(np.concatenate([voice.council.sources for voice in voices]))
        gate = self.gate[seated] if self.gate is not None and len(seated) > 1 else None
        sources = self.experts.sources
        width = self.experts.basis.size + len(seated) * len(self.experts.posteriors)
        for rows in chunks(len(batch.inputs), max(width, sources), LEAST_CHUNK):
            log_ratios = np.zeros((rows.stop - rows.start, sources))
            if gate is not None:
                log_ratios[:, seated] = gate.log_ratios(batch.inputs[rows])
            yield rows, log_ratios

    @cached_property
    def _kept(self) -> dict[str | None, Kept]:
        return {kept.task: kept for kept in self.kept}
