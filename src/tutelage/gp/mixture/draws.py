"""Rows with unknown inputs, for which a set of draws stands: their features, and their mixture."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tutelage.gp.arrays import Array, Mask
from tutelage.gp.bases.base import Features
from tutelage.gp.mixture.members import Member
from tutelage.gp.mixture.predictive import Components, PredictiveMixture
from tutelage.gp.sampling import chunks

DRAWS = 32
# No encoded value comes near this. Unlike NaN it equals itself, so a row that holds it can be
# stored and recognised.
UNKNOWN = 999.0


@dataclass(frozen=True)
class Draws:
    inputs: Array  # (rows, inputs)
    draw: Callable[[Array], Array]  # from some of those rows to (rows, draws, inputs)

    @cached_property
    def has_gap(self) -> Mask:
        has_gap: Mask = (self.inputs == UNKNOWN).any(axis=1)
        return has_gap

    def mixtures(
        self, predict: Callable[[Array], Iterator[PredictiveMixture]]
    ) -> Iterator[PredictiveMixture]:
        """For each chunk of the rows, in their order. It is fastest with the gaps together."""
        if not self.has_gap.any():
            yield from predict(self.inputs)
            return
        cuts = np.flatnonzero(np.diff(self.has_gap)) + 1
        for start, stop in pairwise([0, *cuts, len(self.inputs)]):
            rows = self.inputs[start:stop]
            if self.has_gap[start]:
                yield from (_pooled(list(predict(drawn))) for _, drawn in self._drawn(rows))
            else:
                yield from predict(rows)

    def features(self, member: Member, filled: Array, centre: Array) -> Features:
        """The draws' mean features. How the typical expert varies among them counts as noise."""
        features, experts = member.features(filled, centre), member.experts
        if not (rows := np.flatnonzero(self.has_gap)).size:
            return features
        typical = np.array([posterior.means.mean(axis=0) for posterior in experts.posteriors])
        for part, drawn in self._drawn(self.inputs[rows]):
            each, own = member.features(drawn, centre), rows[part]
            latents = typical @ each.phi.T
            if each.prior_means is not None and features.prior_means is not None:
                latents += each.prior_means
                features.prior_means[:, own] = _by_row(each.prior_means).mean(axis=-1)
            added = _by_row(latents).var(axis=-1).mean(axis=0) / experts.amplitudes.mean()
            features.phi[own] = _by_row(each.phi.T).mean(axis=-1).T
            features.unexplained[own] = _by_row(each.unexplained).mean(axis=-1) + added
        return features

    def _drawn(self, rows: Array) -> Iterator[tuple[slice, Array]]:
        for part in chunks(len(rows), DRAWS * max(rows.shape[1], 128), least=8):
            yield part, self.draw(rows[part]).reshape(-1, rows.shape[1])


def _by_row(values: Array) -> Array:
    """With the last axis cut into rows and their draws."""
    return values.reshape(*values.shape[:-1], -1, DRAWS)


def _pooled(mixtures: list[PredictiveMixture]) -> PredictiveMixture:
    """From the mixtures of all the draws, each row's: its draws become components."""

    def joined(arrays: tuple[Array, ...]) -> Array:
        whole = _by_row(np.concatenate(arrays, axis=-1)).swapaxes(-1, -2)
        return whole.reshape(*whole.shape[:-3], -1, whole.shape[-1])

    parts = []
    for own in zip(*(mixture.parts for mixture in mixtures), strict=True):
        fields = [
            (p.weights / DRAWS, p.means, p.variances, p.dispersions + np.zeros_like(p.weights))
            for p in own
        ]
        parts.append(Components(own[0].likelihood, *map(joined, zip(*fields, strict=True))))
    return PredictiveMixture(tuple(parts))
