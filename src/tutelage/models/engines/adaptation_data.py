"""The rows of one task that `adapt` keeps. A row that comes again counts once."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tutelage.gp.arrays import Array, Mask, require_shapes
from tutelage.gp.sampling import fingerprints

DECIMALS = 9  # of a fingerprint, so that rounding cannot make one row look like two


@dataclass(frozen=True)
class AdaptationData:
    task: str | None
    labelled: Array  # (labels, inputs)
    labels: Array
    offsets: Array  # of the labelled rows
    unlabelled: Array  # (rows, inputs)

    def __post_init__(self) -> None:
        require_shapes(
            (self.labelled, "labels inputs"),
            (self.labels, "labels"),
            (self.offsets, "labels"),
            (self.unlabelled, "rows inputs"),
        )

    @classmethod
    def empty(cls, task: str | None, inputs: int) -> "AdaptationData":
        return cls(task, np.empty((0, inputs)), np.empty(0), np.empty(0), np.empty((0, inputs)))

    def with_labelled(
        self, inputs: Array, labels: Array, offsets: Array
    ) -> tuple["AdaptationData", int]:
        """With these rows too, and a count of the old labels that they correct and replace."""
        old = np.column_stack([self.labelled, self.offsets, self.labels])
        new = np.column_stack([inputs, offsets, labels])
        others = np.flatnonzero(_absent(old, new))
        others = others[np.argsort(self.labels[others])]  # among equal rows, order must not decide
        stays = others[_absent(old[others, :-1], new[_absent(new, old), :-1])]
        rows = np.vstack([old[stays], new])
        kept = replace(self, labelled=rows[:, :-2], offsets=rows[:, -2], labels=rows[:, -1])
        return kept, len(others) - len(stays)

    def with_unlabelled(self, inputs: Array, most: int) -> "AdaptationData":
        rows = _union(self.unlabelled, inputs)
        # Each row draws a lot from its own identity, so the sample is even over all calls.
        identities = _identities(rows)
        lots = np.modf(1e4 * np.abs(np.sin(1e3 * identities.real + identities.imag + 1)))[0]
        sample = rows[np.argsort(lots)[:most]]
        return replace(self, unlabelled=sample)

    def beside(self, inputs: Array) -> Array:
        """All that is read together with a batch."""
        return _union(_union(self.unlabelled, self.labelled), inputs)


def _union(old: Array, new: Array) -> Array:
    return np.vstack([old[_absent(old, new)], new]) if len(old) else new


def _absent(old: Array, new: Array) -> Mask:
    return ~np.isin(_identities(old), _identities(new))


def _identities(rows: Array) -> NDArray[np.complex128]:
    """Each row's fingerprint, paired with how many equal rows came before it."""
    prints = fingerprints(rows).round(DECIMALS)
    order = np.argsort(prints, kind="stable")
    repeats = np.empty(len(rows))
    repeats[order] = np.arange(len(rows)) - np.searchsorted(prints[order], prints[order])
    pairs: NDArray[np.complex128] = prints + 1j * repeats
    return pairs
