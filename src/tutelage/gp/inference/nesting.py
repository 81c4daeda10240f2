"""Nested random intercepts: a task's level is the sum of its own effect and of its parents'.

The groups form a tree, so two passes give the exact posterior. Going up, a group tells its parent
what its tasks say. Coming down, it learns its cavity: what all the others say of its parent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes

ROOT_VARIANCE = 25.0  # of the level common to all groups, which is as good as unknown

# For each level from the outermost, each group's position among those of the level above.
Owners = Sequence[Indices]


class Belief(NamedTuple):
    mean: Array
    variance: Array


@dataclass(frozen=True)
class Groups:
    """Those of one level, along the last axis. Their tasks say exp(s ℓ − ½ p ℓ²) of a level ℓ."""

    cavity: Belief  # of the level of each one's parent
    variance: Array  # of the effects at this level
    precisions: Array  # p
    shifts: Array  # s

    @property
    def gains(self) -> Array:
        return 1 / (1 + (self.cavity.variance + self.variance) * self.precisions)

    @property
    def pulls(self) -> Array:
        return (self.shifts - self.precisions * self.cavity.mean) * self.gains

    @property
    def level(self) -> Belief:
        prior = self.cavity.variance + self.variance
        return Belief(self.cavity.mean + prior * self.pulls, prior * self.gains)

    @property
    def effect(self) -> Belief:
        """What each adds to its parent's level."""
        left = 1 - self.variance * self.precisions * self.gains
        return Belief(self.variance * self.pulls, self.variance * left)

    @property
    def offsets(self) -> Array:
        """What to take from each, so that the rest varies as it would if its parent were known.

        This whitens the groups: a model with no parents can then learn their own variance.
        """
        kept = np.sqrt(self.gains * (1 + self.variance * self.precisions))
        offsets: Array = self.cavity.mean + self.cavity.variance * self.pulls / (1 + kept)
        return offsets

    def given(self, parents: Array) -> Belief:
        """Each one's effect, if its parent's level were known to be this."""
        return Groups(
            Belief(parents, np.zeros(1)), self.variance, self.precisions, self.shifts
        ).effect


def infer(owners: Owners, variances: Array, precisions: Array, shifts: Array) -> list[Groups]:
    """The root and then each level, from what each task's labels say of its level.

    `variances` is of shape (latents, levels), and `precisions` (latents, tasks). The means are
    linear in `shifts`, which may have more axes in front.
    """
    own = [np.array(ROOT_VARIANCE), *variances.T[..., None]]
    said = [(precisions, shifts)]
    told: list[list[Array]] = []
    for above, variance in zip(owners[::-1], own[:0:-1], strict=True):
        gains = 1 / (1 + variance * said[0][0])
        told.insert(0, [part * gains for part in said[0]])
        said.insert(0, (_totals(told[0][0], above), _totals(told[0][1], above)))
    levels = [Groups(Belief(np.zeros(1), np.zeros(1)), own[0], *said[0])]
    for above, variance, (precision, shift), theirs in zip(
        owners, own[1:], told, said[1:], strict=True
    ):
        mean, doubt = (part[..., above] for part in levels[-1].level)
        share = np.maximum(1 - doubt * precision, np.finfo(float).eps)
        levels.append(
            Groups(Belief((mean - doubt * shift) / share, doubt / share), variance, *theirs)
        )
    return levels


def _totals(values: Array, groups: Indices) -> Array:
    totals = np.zeros((groups.max() + 1, *values.T.shape[1:]))
    np.add.at(totals, groups, values.T)
    return totals.T


@dataclass(frozen=True)
class Nesting:
    """The variance at each level, and what each source's labels say of its own level."""

    variances: Array  # (latents, levels)
    precisions: Array  # (latents, sources)
    shifts: Array  # likewise

    def __post_init__(self) -> None:
        by_source = ((array, "latents sources") for array in (self.precisions, self.shifts))
        require_shapes((self.variances, "latents levels"), *by_source)
        require(min(self.variances.min(), self.precisions.min()) >= 0, "a variance is negative")

    def groups(self, owners: Owners) -> list[Groups]:
        return infer(owners, self.variances, self.precisions, self.shifts)
