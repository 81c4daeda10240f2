"""Which class in memory holds each record of the model file, and conversion both ways.

A class or an attribute can be renamed freely: only its entry here changes, and no file does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

import numpy as np

from tutelage.gp.bases.kernel import KernelBasis, Thresholds
from tutelage.gp.bases.linear import AdditiveBasis, AdditiveTerms
from tutelage.gp.bases.trees import TreeBasis, Trees
from tutelage.gp.coupled.posterior import CoupledPosterior
from tutelage.gp.inference.dispersion import Dispersions, Noise
from tutelage.gp.inference.experts import Covariances, Experts, Posterior
from tutelage.gp.inference.gaussians import Gaussians, Population
from tutelage.gp.inference.nesting import Nesting
from tutelage.gp.inference.repeats import Repeats
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.censored import Censored
from tutelage.gp.likelihoods.classes import Probit, Softmax
from tutelage.gp.likelihoods.count import Count
from tutelage.gp.likelihoods.interval import Interval
from tutelage.gp.likelihoods.transform import Transform
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.gate import Gate, Twins
from tutelage.gp.mixture.members import Context, Member, MemberWeights
from tutelage.gp.mixture.reading import ActiveExperts, Reading
from tutelage.gp.mixture.settings import PredictionSettings
from tutelage.gp.training.final_ep import Convergence
from tutelage.inspection.novelty import NoveltyTest, RowSummary
from tutelage.outcomes.classes import Classes
from tutelage.outcomes.counts import Counts
from tutelage.outcomes.numbers import Numbers
from tutelage.outcomes.ordered import OrderedClasses
from tutelage.outcomes.times import Times
from tutelage.parsing.values import Notation
from tutelage.persistence import schema
from tutelage.persistence.fields import Record
from tutelage.preprocessing.columns import Column, Range
from tutelage.preprocessing.dates import Outlook, Span, Wave
from tutelage.preprocessing.encoding import Effects, Encoder, Input, Scaling
from tutelage.preprocessing.gaps import Gaps
from tutelage.preprocessing.schema import Schema
from tutelage.preprocessing.table_encoder import TableEncoder

T = TypeVar("T")


@dataclass(frozen=True)
class Held:
    """A class, and its name for each field that the file calls otherwise."""

    by: type
    names: dict[str, str] = field(default_factory=dict)


HELD: dict[type[Record], Held] = {
    schema.ActiveExperts: Held(ActiveExperts),
    schema.AdditiveBasis: Held(AdditiveBasis),
    schema.AdditiveTerms: Held(AdditiveTerms),
    schema.Censored: Held(Censored),
    schema.Classes: Held(Classes),
    schema.Column: Held(Column),
    schema.Columns: Held(Schema, {"features": "columns"}),
    schema.Context: Held(Context),
    schema.Convergence: Held(Convergence),
    schema.Counts: Held(Counts),
    schema.CoupledPosterior: Held(CoupledPosterior),
    schema.Covariances: Held(Covariances),
    schema.Dispersions: Held(Dispersions),
    schema.Effects: Held(Effects),
    schema.Encoder: Held(Encoder),
    schema.Ensemble: Held(Ensemble),
    schema.Experts: Held(Experts),
    schema.Gaps: Held(Gaps),
    schema.Gate: Held(Gate),
    schema.Gaussians: Held(Gaussians),
    schema.Input: Held(Input),
    schema.Interval: Held(Interval),
    schema.KernelBasis: Held(KernelBasis),
    schema.Member: Held(Member),
    schema.MemberWeights: Held(MemberWeights),
    schema.Notation: Held(Notation),
    schema.NegativeBinomial: Held(Count),
    schema.Nesting: Held(Nesting),
    schema.Noise: Held(Noise),
    schema.Novelty: Held(NoveltyTest),
    schema.Numbers: Held(Numbers),
    schema.OrderedClasses: Held(OrderedClasses),
    schema.Outlook: Held(Outlook),
    schema.Population: Held(Population),
    schema.Posterior: Held(Posterior),
    schema.PredictionSettings: Held(PredictionSettings),
    schema.Probit: Held(Probit),
    schema.Range: Held(Range),
    schema.Reading: Held(Reading),
    schema.Repeats: Held(Repeats),
    schema.RowSummary: Held(RowSummary),
    schema.Scaling: Held(Scaling),
    schema.Softmax: Held(Softmax),
    schema.Span: Held(Span),
    schema.Table: Held(TableEncoder, {"columns": "schema"}),
    schema.TaskCovariance: Held(TaskCovariance),
    schema.Thresholds: Held(Thresholds),
    schema.Times: Held(Times),
    schema.Transform: Held(Transform),
    schema.TreeBasis: Held(TreeBasis),
    schema.Trees: Held(Trees),
    schema.Twins: Held(Twins),
    schema.Wave: Held(Wave),
}
_RECORDS = {held.by: record for record, held in HELD.items()}


def holds(record: type[Record]) -> Callable[[type[T]], type[T]]:
    """Enter a class of a model's own package, which this module cannot import."""

    def entered(by: type[T]) -> type[T]:
        HELD[record], _RECORDS[by] = Held(by), record
        return by

    return entered


def to_plain(value: Any) -> Any:
    """An object in memory as the plain data of its record."""
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if (record := _RECORDS.get(type(value))) is None:
        return value.item() if isinstance(value, np.generic) else value
    stored = {name: to_plain(getattr(value, held)) for name, held in attributes(record).items()}
    return _tag(record) | stored


def from_record(value: Any) -> Any:
    """The object in memory that a checked record stands for. Each checks its own shapes."""
    if isinstance(value, list):
        return tuple(from_record(item) for item in value)
    if not isinstance(value, Record):
        return value
    names = attributes(type(value))
    return HELD[type(value)].by(
        **{names[name]: from_record(getattr(value, name)) for name in names}
    )


def attributes(record: type[Record]) -> dict[str, str]:
    """The attribute in memory for each field that holds data."""
    names, tag = HELD[record].names, _tag(record)
    return {name: names.get(name, name) for name in record.model_fields if name not in tag}


def _tag(record: type[Record]) -> dict[str, str]:
    """A `kind` with one possible value says which record this is, where several could stand."""
    kind = record.model_fields.get("kind")
    values = get_args(kind.annotation) if kind else ()
    return {"kind": values[0]} if len(values) == 1 else {}
