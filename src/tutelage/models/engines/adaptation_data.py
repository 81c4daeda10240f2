"""The rows of one task that `adapt` keeps. A case that comes again counts once.

A case is known by its id. One that has none is known by its features.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.sampling import fingerprints
from tutelage.preprocessing.tasks import NO_CASE

DECIMALS = 9  # of a fingerprint, so that rounding cannot make one row look like two


@dataclass(frozen=True)
class Repeats:
    """How many labelled rows with no id were taken for earlier cases."""

    same: int
    corrected: int


@dataclass(frozen=True)
class AdaptationData:
    task: str | None
    labelled: Array  # (labels, inputs)
    labels: Array
    offsets: Array  # of the labelled rows
    labelled_ids: Indices  # digests, or NO_CASE
    unlabelled: Array  # (rows, inputs)
    unlabelled_ids: Indices

    def __post_init__(self) -> None:
        require_shapes(
            (self.labelled, "labels inputs"),
            (self.labels, "labels"),
            (self.offsets, "labels"),
            (self.labelled_ids, "labels"),
            (self.unlabelled, "rows inputs"),
            (self.unlabelled_ids, "rows"),
        )

    @classmethod
    def empty(cls, task: str | None, inputs: int) -> "AdaptationData":
        rows, none = np.empty((0, inputs)), np.empty(0)
        return cls(task, rows, none, none, _no_ids(0), rows, _no_ids(0))

    def with_cases(
        self, ids: Indices, inputs: Array, labels: Array, offsets: Array
    ) -> "AdaptationData":
        """With these labelled rows, in place of any that had their ids."""
        stays = ~np.isin(self.labelled_ids, ids)
        others = self._unlabelled_at(~np.isin(self.unlabelled_ids, ids))
        return others._appended(stays, ids, inputs, labels, offsets)

    def with_labelled(
        self, inputs: Array, labels: Array, offsets: Array
    ) -> tuple["AdaptationData", Repeats]:
        """With these rows too, which have no ids. Only an id can correct a case that has one."""
        old = np.column_stack([self.labelled, self.offsets, self.labels])
        new = np.column_stack([inputs, offsets, labels])
        named = self.labelled_ids != NO_CASE
        taken = _absent(new, old[named])
        unnamed, new = np.flatnonzero(~named), new[taken]
        others = unnamed[_absent(old[unnamed], new)]
        others = others[np.argsort(self.labels[others])]  # among equal rows, order must not decide
        stays = others[_absent(old[others, :-1], new[_absent(new, old[unnamed]), :-1])]
        repeats = Repeats(
            len(inputs) - len(new) + len(unnamed) - len(others), len(others) - len(stays)
        )
        stays = np.append(np.flatnonzero(named), stays)
        rows = _no_ids(len(new)), inputs[taken], labels[taken], offsets[taken]
        return self._appended(stays, *rows), repeats

    def with_unlabelled(self, inputs: Array, most: int) -> "AdaptationData":
        """With a sample of these rows too, which have no ids."""
        named = self.unlabelled_ids != NO_CASE
        rows = _union(self.unlabelled[~named], inputs[_absent(inputs, self.unlabelled[named])])
        return self._unlabelled_at(named)._sampled(_no_ids(len(rows)), rows, most)

    def with_unlabelled_cases(
        self, ids: Indices, inputs: Array, offsets: Array, most: int
    ) -> "AdaptationData":
        """A case that has a label keeps it, and takes its new features."""
        _, old, new = np.intersect1d(self.labelled_ids, ids, return_indices=True)
        kept = self.with_cases(ids[new], inputs[new], self.labels[old], offsets[new])
        kept = kept._unlabelled_at(~np.isin(kept.unlabelled_ids, ids))
        return kept._sampled(np.delete(ids, new), np.delete(inputs, new, axis=0), most)

    def beside(self, inputs: Array) -> Array:
        """All that is read together with a batch."""
        if not len(self.labelled) + len(self.unlabelled):
            return inputs
        named = self.unlabelled_ids != NO_CASE
        # Rows with no id may be any case, but two cases with ids are two.
        identified = self.labelled_ids != NO_CASE
        rest = _union(self.unlabelled[named], self.labelled[~identified])
        cases = np.vstack([self.labelled[identified], rest])
        return _union(_union(self.unlabelled[~named], cases), inputs)

    def has_labels(self, inputs: Array, ids: Indices | None) -> Mask:
        """Which rows may be cases that have a label."""
        if ids is None:
            return np.isin(_prints(inputs), _prints(self.labelled))
        unnamed = self.labelled[self.labelled_ids == NO_CASE]
        return np.isin(ids, self.labelled_ids) | np.isin(_prints(inputs), _prints(unnamed))

    def _appended(
        self, stays: Mask | Indices, ids: Indices, inputs: Array, labels: Array, offsets: Array
    ) -> "AdaptationData":
        return replace(
            self,
            labelled=np.vstack([self.labelled[stays], inputs]),
            labels=np.append(self.labels[stays], labels),
            offsets=np.append(self.offsets[stays], offsets),
            labelled_ids=np.append(self.labelled_ids[stays], ids),
        )

    def _unlabelled_at(self, rows: Mask) -> "AdaptationData":
        return replace(
            self, unlabelled=self.unlabelled[rows], unlabelled_ids=self.unlabelled_ids[rows]
        )

    def _sampled(self, ids: Indices, inputs: Array, most: int) -> "AdaptationData":
        """With these unlabelled rows too, and at most so many in all."""
        ids, rows = np.append(self.unlabelled_ids, ids), np.vstack([self.unlabelled, inputs])
        # Each row draws a lot from its own identity, so the sample is even over all calls.
        lots, identities = ids / 2.0**63, _identities(rows[ids == NO_CASE])
        scrambled = 1e4 * np.abs(np.sin(1e3 * identities.real + identities.imag + 1))
        lots[ids == NO_CASE] = np.modf(scrambled)[0]
        sample = np.argsort(lots)[:most]
        return replace(self, unlabelled=rows[sample], unlabelled_ids=ids[sample])


def _no_ids(rows: int) -> Indices:
    return np.full(rows, NO_CASE, dtype=np.int64)


def _union(old: Array, new: Array) -> Array:
    return np.vstack([old[_absent(old, new)], new]) if len(old) else new


def _absent(old: Array, new: Array) -> Mask:
    return ~np.isin(_identities(old), _identities(new))


def _prints(rows: Array) -> Array:
    return fingerprints(rows).round(DECIMALS)


def _identities(rows: Array) -> NDArray[np.complex128]:
    """Each row's fingerprint, paired with how many equal rows came before it."""
    prints = _prints(rows)
    order = np.argsort(prints, kind="stable")
    repeats = np.empty(len(rows))
    repeats[order] = np.arange(len(rows)) - np.searchsorted(prints[order], prints[order])
    pairs: NDArray[np.complex128] = prints + 1j * repeats
    return pairs
