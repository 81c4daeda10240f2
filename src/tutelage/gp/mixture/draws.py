"""Rows with inputs in doubt, for which a set of draws stands: their features, and their mixture."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.bases.base import Features
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.sampling import chunks

# Marks, which no encoded value comes near: of each date of a row that lies past those of `fit`, to
# which its place is added, and of an unknown input. Unlike NaN they equal themselves, so a row can
# be recognised.
AHEAD, UNKNOWN = 100.0, 999.0
DRAWS, DATE_DRAWS = 32, 8  # for a row with an unknown input, and for one that is only ahead


class Drawn(NamedTuple):
    inputs: Array  # (rows, draws, inputs)
    shifts: Array  # (latents or 1, rows, draws): added to the latent values


@dataclass(frozen=True)
class Draws:
    inputs: Array  # (rows, inputs), with marks
    draw: Callable[[Array, int], Drawn]  # given some of those rows, and how many draws

    @cached_property
    def counts(self) -> Indices:
        return draw_counts(self.inputs)

    def mixtures(
        self, predict: Callable[[Array], Iterator[PredictiveMixture]]
    ) -> Iterator[PredictiveMixture]:
        """For each chunk of the rows, in their order. It is fastest with like rows together."""
        cuts = np.flatnonzero(self.counts[1:] != self.counts[:-1]) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(self.inputs)]):
            if start == stop or not self.counts[start]:
                yield from predict(self.inputs[start:stop])
                continue
            for _, (inputs, shifts) in self._drawn(np.arange(start, stop)):
                yield _pooled(list(predict(inputs.reshape(-1, inputs.shape[-1]))), shifts)

    def filled(self) -> Array:
        """With each marked input at its expected value."""
        filled = self.inputs.copy() if self.counts.any() else self.inputs
        for rows, drawn in self._drawn(np.flatnonzero(self.counts)):
            filled[rows] = np.where(filled[rows] >= AHEAD, drawn.inputs.mean(axis=1), filled[rows])
        return filled

    def features(self, member: Member, filled: Array, centre: Array) -> Features:
        """The draws' mean features. How the typical expert varies among them counts as noise."""
        features, experts = member.features(filled, centre), member.experts
        if not self.counts.any():
            return features
        typical = np.array([posterior.means.mean(axis=0) for posterior in experts.posteriors])
        means = _prior_means(features) + np.zeros((len(typical), len(filled)))
        for rows, (inputs, shifts) in self._drawn(np.flatnonzero(self.counts)):
            each = member.features(inputs.reshape(-1, inputs.shape[-1]), centre)
            phi, shape = each.phi.reshape(*inputs.shape[:2], -1), (-1, *inputs.shape[:2])
            known = _prior_means(each).reshape(shape) + shifts
            added = (known + (typical @ each.phi.T).reshape(shape)).var(axis=-1).mean(axis=0)
            missed = each.unexplained.reshape(inputs.shape[:2]).mean(axis=1)
            features.phi[rows], means[:, rows] = phi.mean(axis=1), known.mean(axis=-1)
            features.unexplained[rows] = missed + added / experts.amplitudes.mean()
        return replace(features, prior_means=means)

    def _drawn(self, rows: Indices) -> Iterator[tuple[Indices, Drawn]]:
        for count in (DATE_DRAWS, DRAWS) if len(rows) else ():
            own = rows[self.counts[rows] == count]
            for part in chunks(len(own), count * max(self.inputs.shape[1], 128), least=8):
                yield own[part], self.draw(self.inputs[own[part]], count)


def draw_counts(inputs: Array) -> Indices:
    """How many draws each row takes. One with no mark takes none."""
    highest = inputs.max(axis=1, initial=0.0)
    return np.where(highest == UNKNOWN, DRAWS, DATE_DRAWS * (highest >= AHEAD))


def _prior_means(features: Features) -> Array:
    return np.zeros((1, len(features))) if features.prior_means is None else features.prior_means


def _pooled(mixtures: list[PredictiveMixture], shifts: Array) -> PredictiveMixture:
    """From the mixtures of all the draws, each row's: its draws become components."""
    rows, count = shifts.shape[1:]

    def folded(whole: Array) -> Array:
        whole = whole.reshape(*whole.shape[:-1], rows, count).swapaxes(-1, -2)
        return whole.reshape(*whole.shape[:-3], -1, rows)

    parts = []
    for own in zip(*(mixture.parts for mixture in mixtures), strict=True):
        fields = [(p.weights, p.means, p.variances, p.dispersions + 0 * p.weights) for p in own]
        weights, means, *rest = (np.concatenate(f, axis=-1) for f in zip(*fields, strict=True))
        moved = weights / count, means + shifts.reshape(len(shifts), 1, -1), *rest
        parts.append(Components(own[0].likelihood, *map(folded, moved)))
    return PredictiveMixture(tuple(parts))
