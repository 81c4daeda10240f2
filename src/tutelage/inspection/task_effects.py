"""How far each source lies from the typical one, when all are asked about the same rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tutelage._words import counted
from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Noise
from tutelage.gp.inference.nesting import Belief
from tutelage.gp.mixture.ensemble import Ensemble
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.mixture.reading import spread_sources
from tutelage.gp.sampling import chunks
from tutelage.gp.summaries import LEAST_ROWS
from tutelage.outcomes.base import Outcome
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import lineage

REACH = ndtri([0.5, 0.025, 0.975])[:, None, None]  # of an effect and its interval, in deviations

MOST_TYPICAL = 128  # among more sources, this many stand for all
GRID = 17  # latent values at which a parent's effect is found, to be interpolated
STEP = 0.01  # in a latent value, for a slope by finite differences

Scale = Callable[[PredictiveMixture], Array]  # what is compared, of shape (rows, outputs)


class NestedEffects(NamedTuple):
    """On the latent scale. Lists are by level, and arrays by latent and then group."""

    effects: list[Belief]
    held: Belief  # of the sources' effects, what their experts hold
    variances: Array


def task_effects(
    table: TableEncoder,
    ensemble: Ensemble,
    reference: Array,
    typical: "SourcePredictions",
    sizes: Indices,
    offsets: Array,
    nested: NestedEffects | None = None,
) -> pd.DataFrame:
    """With nested tasks, each parent comes before its own, and each effect is within its parent."""
    outcome, counts = table.outcome, pd.Series(sizes if len(sizes) else np.nan, table.tasks)
    labels = SourceLabels(sizes, outcome.exposure_slope * offsets, outcome.information)
    if nested:
        ensemble = ensemble.raised(nested.effects[-1].mean - nested.held.mean)
    effects, deviations = source_effects(ensemble, typical, reference, outcome.compared, labels)
    if not nested:
        frame = _table(outcome, counts, effects + REACH * deviations)
        frame.attrs["unit"] = outcome.unit
        return frame

    ends = [(mean + REACH * np.sqrt(variance)).mT for mean, variance in nested.effects[:-1]]
    spreads = np.sqrt(nested.variances).T
    scale = typical.moved_by(outcome.compared, max(abs(part).max() for part in (*ends, spreads)))
    doubts = np.sqrt(np.maximum(nested.effects[-1].variance - nested.held.variance, 0.0)).T
    deviations = np.hypot(deviations, (scale(doubts) - scale(-doubts)) / 2)
    # The scale may fall as the latent value rises, as a risk does with a longer time.
    above = [np.concatenate([own[:1], np.sort(own[1:], axis=0)]) for own in map(scale, ends)]
    parts = []
    for depth, own in enumerate([*above, effects + REACH * deviations]):
        rows = counts.groupby([lineage(task)[depth] for task in table.tasks], sort=False).sum()
        parts.append(_table(outcome, rows, own).assign(level=table.schema.levels[depth]))
    order = dict.fromkeys(path for task in table.tasks for path in lineage(task))
    frame = pd.concat(parts).reindex(outcome.effect_index(_index(order)))
    between = (abs(scale(spreads) - scale(-spreads)) / 2).mean(axis=1).tolist()
    frame.attrs = {
        "unit": outcome.unit,
        "deviations": dict(zip(table.schema.levels, between, strict=True)),
    }
    return frame


def withheld(effects: pd.DataFrame) -> list[str]:
    """The tasks and parents whose effects no report shows, as a few rows' outcomes would follow.

    The effects of siblings add up to a known amount, so where the small ones have too few rows
    between them, the next smallest join them. All that lies in a withheld parent is withheld.
    """
    rows = effects["rows"].groupby(level=0, sort=False).first().sort_values(kind="stable")
    above = [lineage(task)[:-1] if "level" in effects else [] for task in rows.index]
    siblings = rows.groupby(np.array([paths[-1] if paths else "" for paths in above]))
    is_needed = (siblings.transform("min") < LEAST_ROWS) & (siblings.cumsum() - rows < LEAST_ROWS)
    small = set(rows.index[(rows < LEAST_ROWS) | is_needed])
    return [t for t, paths in zip(rows.index, above, strict=True) if small & {t, *paths}]


def for_report(effects: pd.DataFrame) -> pd.DataFrame:
    """Without the groups that are `withheld`."""
    return effects[~effects.index.get_level_values(0).isin(withheld(effects))]


def withheld_note(effects: pd.DataFrame) -> str:
    """It is empty if nothing is withheld."""
    if not (count := len(withheld(effects))):
        return ""
    return (
        f"No effect is shown for {counted(count, 'group' if 'level' in effects else 'task')}, "
        f"since the outcomes of one of under {LEAST_ROWS} rows would follow from its own effect, "
        "or by subtraction from the others'."
    )


def _table(outcome: Outcome, rows: pd.Series, ends: Array) -> pd.DataFrame:
    columns = dict(zip(("effect", "low", "high"), ends.reshape(3, -1), strict=True))
    columns["rows"] = rows.to_numpy().repeat(outcome.latents)
    return pd.DataFrame(columns, outcome.effect_index(_index(rows.index)))


def _index(tasks: Iterable[str]) -> pd.Index:
    return pd.Index(list(tasks), dtype=object, name="task")


@dataclass(frozen=True)
class SourcePredictions:
    """Some sources' predictions for the same rows: all the first source's, then the second's."""

    members: tuple[Components, ...]  # each as if it had all the weight
    weights: Array  # (members,)
    doubts: Array  # (members, latents, sources): the variance of the mean latent value of the rows

    @classmethod
    def of(cls, ensemble: Ensemble, sources: Indices, rows: Array) -> "SourcePredictions":
        used = np.flatnonzero(ensemble.weights.known)
        parts, doubts = zip(
            *(_asked(ensemble.members[k], ensemble.noise, sources, rows) for k in used), strict=True
        )
        return cls(parts, ensemble.weights.known[used], np.array(doubts))

    @classmethod
    def typical(cls, ensemble: Ensemble, rows: Array) -> "SourcePredictions":
        """Of all the sources, or of some at even steps in the order of their intercepts."""
        return cls.of(ensemble, spread_sources(ensemble.members[0].experts, MOST_TYPICAL), rows)

    @property
    def rows(self) -> int:
        return int(self.members[0].means.shape[-1] // self.doubts.shape[-1])

    def raised(self, shift: Array) -> "SourcePredictions":
        """With an amount added to each latent value."""
        parts = (replace(part, means=part.means + shift[:, None, None]) for part in self.members)
        return replace(self, members=tuple(parts))

    def moved_by(self, scale: Scale, most: float) -> Callable[[Array], Array]:
        """How far their mean moves with each latent value, which is along the last axis."""
        grid, units = np.linspace(-most, most, GRID), np.eye(len(self.members[0].means))
        found = [
            [self.raised(k * unit).levels(scale).mean(axis=0) @ unit for k in grid]
            for unit in units
        ]

        def moved(shifts: Array) -> Array:
            each = zip(np.moveaxis(shifts, -1, 0), found, strict=True)
            return np.stack([np.interp(own, grid, at) - at[GRID // 2] for own, at in each], axis=-1)

        return moved

    def levels(self, scale: Scale) -> Array:
        """Each source's mean over the rows, of shape (sources, outputs)."""
        blend = zip(self.members, self.weights, strict=True)
        return self._levels(scale, *(replace(part, weights=w * part.weights) for part, w in blend))

    def member_levels(self, scale: Scale) -> tuple[Array, Array]:
        """Those of each member alone, and their variances by the delta method."""
        levels = np.array([self._levels(scale, part) for part in self.members])
        variances = np.zeros_like(levels)
        for k, part in enumerate(self.members):
            for step, doubt in zip(STEP * np.eye(len(part.means)), self.doubts[k], strict=True):
                moved = replace(part, means=part.means + step[:, None, None])
                slopes = (self._levels(scale, moved) - levels[k]) / STEP
                variances[k] += slopes**2 * doubt[:, None]
        return levels, variances

    def _levels(self, scale: Scale, *parts: Components) -> Array:
        values = scale(PredictiveMixture(parts))
        means: Array = values.reshape(-1, self.rows, values.shape[1]).mean(axis=1)
        return means


@dataclass(frozen=True)
class SourceLabels:
    """What each source's own labels say of its level."""

    sizes: Indices  # (sources,), or empty if they are not known
    offsets: Array  # likewise
    information: Scale  # of one label, about what is compared

    def precisions(self, predictions: SourcePredictions, sources: slice) -> Array:
        if not len(self.sizes):
            return np.full(
                (predictions.doubts.shape[-1], len(predictions.members[0].means)), np.inf
            )
        offsets = np.repeat(self.offsets[sources], predictions.rows)
        members = tuple(replace(part, means=part.means + offsets) for part in predictions.members)
        each = replace(predictions, members=members).levels(self.information)
        precisions: Array = self.sizes[sources, None] * each
        return precisions


def source_effects(
    ensemble: Ensemble, typical: SourcePredictions, rows: Array, scale: Scale, labels: SourceLabels
) -> tuple[Array, Array]:
    """Each source's effect and its standard deviation, both of shape (sources, outputs)."""
    count, found = ensemble.sources, []
    for part in chunks(count, len(rows) * len(typical.members[0].means)):
        asked = SourcePredictions.of(ensemble, np.arange(count)[part], rows)
        blended = np.array([asked.levels(scale), labels.precisions(asked, part)])
        found.append((blended, *asked.member_levels(scale)))
    (levels, precisions), own_levels, own_variances = map(np.hstack, zip(*found, strict=True))
    effects = levels - typical.levels(scale).mean(axis=0)
    variances = np.tensordot(typical.weights, own_variances, 1)
    # The experts take the learned task covariance as known, though it was fitted to these labels.
    # So a level is held to be no surer than a random intercept would be on the same labels.
    between = effects.var(axis=0) + variances.mean(axis=0) + 1e-300
    variances = np.maximum(variances, 1 / (precisions + 1 / between))
    # Var(a_j − ā) = (1 − 2 / count) v_j + Σ v / count², and the members' disagreement adds to it.
    variances = (1 - 2 / count) * variances + variances.mean(axis=0) / count
    apart = own_levels - own_levels.mean(axis=1, keepdims=True)
    apart -= np.tensordot(typical.weights, apart, 1)
    return effects, np.sqrt(variances + np.tensordot(typical.weights, apart**2, 1))


def _asked(member: Member, noise: Noise, sources: Indices, rows: Array) -> tuple[Components, Array]:
    experts, context = member.experts, member.context
    if context is None:
        features = _with_mean(member.features(rows, np.empty(0)))
        width = len(experts.posteriors) * experts.basis.size**2
        groups = [(sources[part], features) for part in chunks(len(sources), width, least=1)]
    else:
        groups = [
            (j, _with_mean(member.features(rows, context.centres[j]))) for j in sources[:, None]
        ]
    moments = np.concatenate([experts.exactly(some).at(seen) for some, seen in groups], axis=2)
    means, variances = moments[..., :-1].reshape(2, len(experts.posteriors), 1, -1)
    scales = noise(rows) * np.ones(len(rows))
    dispersions = np.outer(experts.dispersions.values[sources], scales).reshape(1, -1)
    part = Components(experts.likelihood, np.ones(dispersions.shape), means, variances, dispersions)
    return part, moments[1, ..., -1]


def _with_mean(features: Features) -> Features:
    """With one more row, the mean of the others, of which only the variance is wanted."""
    padded = features[np.append(np.arange(len(features)), 0)]
    padded.phi[-1], padded.unexplained[-1] = features.phi.mean(axis=0), 0.0
    return padded
