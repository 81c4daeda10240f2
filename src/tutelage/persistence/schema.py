"""The schema of the current format: every record and field that a model file may hold.

These names are the format, whatever the classes in memory are called. Once a format is released,
a change here needs a new `VERSION` and a migration to it.
"""

from typing import Annotated, Literal

from pydantic import Field

from tutelage.persistence.fields import (
    Count,
    Floats,
    Inputs,
    Integers,
    InterceptScale,
    Logarithm,
    Number,
    Position,
    Positive,
    Record,
    Share,
    Steps,
    UserFloats,
    UserLabels,
)

VERSION = 3


class Range(Record):
    low: float
    high: float
    margin: float


class Notation(Record):
    unit: str | None
    decimal: Literal[".", ","] | None
    date_order: Literal["day-first", "month-first"] | None
    zoned: bool | None


class Column(Record):
    name: str
    kind: Literal["number", "category", "date", "time"]
    levels: list[str]
    ordered: bool
    coded: bool
    closed: bool
    names_tasks: bool
    range: Range | None
    notation: Notation


class Columns(Record):
    names: list[str]
    named: bool
    task: str | None
    label: str | None
    features: list[Column]
    missing: list[str]
    exposure: str | None
    measurements: list[Column]
    parents: list[str]


class Scaling(Record):
    centre: float
    spread: float
    power: float
    mean: float
    deviation: float


class Span(Record):
    kind: Literal["span"]
    first: float
    last: float


class Wave(Record):
    kind: Literal["wave"]
    period: Positive
    peak: Number
    step: Positive


class Effects(Record):
    kind: Literal["effects"]
    means: Floats
    shifts: Inputs


class Input(Record):
    column: Position
    scaling: Scaling | None
    level: Position | Literal[-1] | None
    height: Number
    derived: Annotated[Span | Wave | Effects, Field(discriminator="kind")] | None
    at_gap: Share
    doubts_gap: bool
    doubts_other: bool
    usual_at: list[Position]


class Encoder(Record):
    inputs: list[Input]
    farthest: Annotated[float, Field(gt=0, le=50)]


class Classes(Record):
    kind: Literal["classes"]
    values: UserLabels


class OrderedClasses(Record):
    kind: Literal["ordered classes"]
    values: UserLabels
    ranks: Integers
    cuts: Floats
    sizes: UserFloats


class Transform(Record):
    scores: Floats
    values: UserFloats
    has_floor: bool
    has_ceiling: bool


class Numbers(Record):
    kind: Literal["numbers"]
    transform: Transform
    log_rate: Logarithm
    exposure_slope: Logarithm
    exposure_power: Share
    wild_shares: Floats
    wild_means: UserFloats


class Counts(Record):
    kind: Literal["counts"]
    log_rate: Logarithm
    highest: Annotated[float, Field(ge=0, le=40)]


Link = Literal["probit", "logit", "cloglog"]


class Times(Record):
    kind: Literal["times"]
    causes: list[str]
    ends: UserFloats
    scores: Floats
    events: UserFloats
    counts: UserFloats
    last: float
    horizon: float
    censored: str | None
    event_column: str
    link: Link


class Table(Record):
    columns: Columns
    encoder: Encoder
    tasks: list[str]
    outcome: Annotated[
        Classes | OrderedClasses | Numbers | Counts | Times, Field(discriminator="kind")
    ]
    ignores_task: bool
    only_task: str | None


class Thresholds(Record):
    inputs: Integers
    cuts: Floats
    height: Positive


class KernelBasis(Record):
    kind: Literal["kernel"]
    inducing_points: Floats
    log_scales: Floats
    intercept_scale: Positive
    thresholds: Thresholds
    jitter: Annotated[float, Field(ge=1e-8, le=1)]


class AdditiveTerms(Record):
    linear: Integers
    stepped: Integers
    knots: Floats
    widths: Floats


class AdditiveBasis(Record):
    kind: Literal["additive"]
    terms: AdditiveTerms
    means: Floats
    projection: Floats
    intercept_scale: InterceptScale


class Trees(Record):
    inputs: Integers
    cuts: Floats
    leaves: Floats


class TreeBasis(Record):
    kind: Literal["trees"]
    trees: Trees
    intercept_scale: InterceptScale
    score_scale: Annotated[Number, Field(ge=0)]


class Probit(Record):
    kind: Literal["probit"]
    sharpness: Annotated[float, Field(ge=0.1, le=10)]


class Softmax(Record):
    kind: Literal["softmax"]
    scale: Annotated[float, Field(ge=0.1, le=10)]


class Interval(Record):
    kind: Literal["interval"]
    tail: Positive


class Censored(Record):
    kind: Literal["censored"]
    tail: Positive
    link: Link


class NegativeBinomial(Record):
    kind: Literal["count"]
    tail: Positive


class TaskCovariance(Record):
    loadings: Floats
    doubts: Floats
    private: Floats


class Covariances(Record):
    ranks: Integers
    firsts: Integers
    amounts: UserFloats
    whole: Floats
    factors: Floats
    shared_means: Floats
    shared_factor: Floats


class Posterior(Record):
    prior: TaskCovariance
    means: Floats
    covariances: Covariances


class Dispersions(Record):
    logs: Floats
    centre: float
    spread: float


class Experts(Record):
    basis: Annotated[KernelBasis | AdditiveBasis | TreeBasis, Field(discriminator="kind")]
    likelihood: Annotated[
        Probit | Softmax | Interval | Censored | NegativeBinomial, Field(discriminator="kind")
    ]
    posteriors: list[Posterior]
    dispersions: Dispersions


class Context(Record):
    measured: Integers
    centres: Floats


class Gaussians(Record):
    means: Floats
    covariances: Floats
    groups: Integers
    amplitudes: Floats
    dispersions: Floats


class Population(Record):
    gaussians: Gaussians
    log_weights: Floats


class Member(Record):
    experts: Experts
    context: Context | None
    population: Population | None


class MemberWeights(Record):
    known: Floats
    batch: Floats
    alone: Floats
    reading_gain: float


class Twins(Record):
    axes: Floats
    spreads: Floats
    means: Floats
    variances: Floats
    alike: Share


class Gate(Record):
    basis: KernelBasis
    weights: Floats
    twins: Twins | None
    prior_rows: Positive
    temperature: Share


class PredictionSettings(Record):
    hides_rows: bool
    most_read: Count
    least_read: Count
    read_cells: Count
    em_tolerance: Share
    em_steps: Steps
    median_prior_rows: Positive
    fading_rows: Positive
    least_part: Annotated[float, Field(ge=0, le=0.005)]
    few_sources: Count
    least_weight: Annotated[float, Field(gt=0, le=1e-3)]
    light_share: Annotated[float, Field(ge=0, le=0.5)]
    heavy_weight: Share
    most_averaged: Count
    many_sources: Count
    sampled_sources: Count
    small_task: Position
    copy_level: Share
    change_chance: Annotated[float, Field(gt=0, lt=1)]
    change_deviation: Positive
    change_reach: Annotated[float, Field(ge=0, le=100)]
    most_conditioned: Count
    least_conditioned: Count
    conditioning_work: Count
    many_labels: Count
    pooled_weight: Share
    evidence_power: Share
    tempering_labels: Positive
    ep_tolerance: Share
    ep_sweeps: Steps
    most_unlabelled: Count
    most_in_batch: Count


class Noise(Record):
    terms: Integers
    cuts: Floats
    weights: Floats


class Ensemble(Record):
    members: Annotated[list[Member], Field(min_length=1)]
    weights: MemberWeights
    gate: Gate | None
    settings: PredictionSettings
    noise: Noise


class RowSummary(Record):
    means: UserFloats
    inverse_deviations: UserFloats
    coded_columns: Integers
    codes: Integers
    dates: Integers
    farthest: Positive
    share_height: Positive


class Novelty(Record):
    summary: RowSummary
    frequencies: Floats
    embeddings: Floats
    ranges: Floats
    sizes: Integers
    limits: Floats


class Convergence(Record):
    converged: bool
    iterations: Position


class AdaptationData(Record):
    task: str | None
    labelled: Inputs
    labels: UserFloats
    offsets: Floats
    labelled_ids: Integers
    calls: Integers
    unlabelled: Inputs
    unlabelled_ids: Integers


class ActiveExperts(Record):
    member: Position
    weight: Share
    centre: Floats
    sources: Integers
    log_weights: Floats
    gaussians: Gaussians


class Reading(Record):
    rule: Literal["mixture", "batch", "pointwise", "map", "average"]
    active: list[ActiveExperts]
    twin: Share
    unmeasured: Integers


class FixedTask(Record):
    reading: Reading
    labels: Position
    baselines: UserFloats


class Nesting(Record):
    variances: Floats
    precisions: UserFloats
    shifts: UserFloats


class Parents(Record):
    tasks: list[str]
    nesting: Nesting


class Outlook(Record):
    inputs: Integers
    scores: Inputs
    lengths: Floats
    curve: Inputs
    window: Positive
    drifts: Inputs
    wanders: Inputs


class Gaps(Record):
    columns: Integers
    heights: Inputs
    rates: Floats
    quantiles: Inputs
    means: Inputs
    deviations: Inputs
    loadings: Inputs
    years: Number
    outlook: Outlook | None


class Repeats(Record):
    measured: Integers
    indicators: Integers
    correlation: Share


class MetaEngine(Record):
    kind: Literal["meta-gp"]
    ensemble: Ensemble
    novelty: Novelty
    input_relevance: Floats
    convergence: Convergence
    reference_rows: Inputs
    source_sizes: Integers
    source_offsets: Floats
    gaps: Gaps
    adapted: list[AdaptationData]
    fixed: FixedTask | None
    parents: Parents | None
    repeats: Repeats | None


class CoupledPosterior(Record):
    inputs: Floats
    tasks: Integers
    amplitude: Positive
    gate_amplitude: Positive
    length_scales: Floats
    correlation: Floats
    expert_weights: Floats
    gate_weights: Floats


class CoupledEngine(Record):
    kind: Literal["cmtmc"]
    posterior: CoupledPosterior
    bounds: Floats
    convergence: Convergence
    seed: Annotated[int, Field(ge=0)]


class Model(Record):
    estimator: str
    parameters: dict[str, bool | int | float | str | list[str | int] | None]
    table: Table
    engine: Annotated[MetaEngine | CoupledEngine, Field(discriminator="kind")]
