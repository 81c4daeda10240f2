"""Taking in a task's rows with no refit: they are kept, and the task is read from them.

A case is known by its id, and one that comes again counts once. A labelled row with no id is a new
case. An unlabelled one with no id may be any case that has its features.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tutelage._words import listed
from tutelage.gp.arrays import Array, Indices, Mask, require_shapes
from tutelage.gp.sampling import fingerprints
from tutelage.models.records import holds
from tutelage.persistence import schema
from tutelage.preprocessing.table_encoder import TableEncoder
from tutelage.preprocessing.tasks import NO_CASE, Batch, read_case_ids

DECIMALS = 9  # of a fingerprint, so that rounding cannot make one row look like two
LEAST_REPEAT = 5  # rows


@holds(schema.AdaptationData)
@dataclass(frozen=True)
class AdaptationData:
    task: str | None
    labelled: Array  # (labels, inputs)
    labels: Array
    offsets: Array  # of the labelled rows
    labelled_ids: Indices  # digests, or NO_CASE
    calls: Indices  # (labels,): which call brought each that has no id
    unlabelled: Array  # (rows, inputs)
    unlabelled_ids: Indices

    def __post_init__(self) -> None:
        require_shapes(
            (self.labelled, "labels inputs"),
            (self.labels, "labels"),
            (self.offsets, "labels"),
            (self.labelled_ids, "labels"),
            (self.calls, "labels"),
            (self.unlabelled, "rows inputs"),
            (self.unlabelled_ids, "rows"),
        )

    @classmethod
    def empty(cls, task: str | None, inputs: int) -> "AdaptationData":
        rows, none = np.empty((0, inputs)), np.empty(0)
        return cls(task, rows, none, none, _no_ids(0), _no_ids(0), rows, _no_ids(0))

    def with_cases(
        self, ids: Indices, inputs: Array, labels: Array, offsets: Array
    ) -> "AdaptationData":
        """With these labelled rows, in place of any that had their ids."""
        stays = ~np.isin(self.labelled_ids, ids)
        others = self._unlabelled_at(~np.isin(self.unlabelled_ids, ids))
        return others._appended(stays, ids, inputs, labels, offsets, call=0)

    def with_labelled(
        self, inputs: Array, labels: Array, offsets: Array, call: int = 0
    ) -> "AdaptationData":
        """With these new cases too, which have no ids."""
        every = np.arange(len(self.labels))
        return self._appended(every, _no_ids(len(labels)), inputs, labels, offsets, call)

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

    def sample(self) -> Array:
        """The rows from which the task is read. A row that gains a label does not count twice."""
        named = self.unlabelled_ids != NO_CASE
        # Rows with no id may be any case, but two cases with ids are two.
        identified = self.labelled_ids != NO_CASE
        rest = _union(self.unlabelled[named], self.labelled[~identified])
        cases = np.vstack([self.labelled[identified], rest])
        return _union(self.unlabelled[~named], cases)

    def has_labels(self, inputs: Array, ids: Indices | None) -> Mask:
        """Which rows may be cases that have a label."""
        if ids is None:
            return np.isin(_prints(inputs), _prints(self.labelled))
        unnamed = self.labelled[self.labelled_ids == NO_CASE]
        return np.isin(ids, self.labelled_ids) | np.isin(_prints(inputs), _prints(unnamed))

    def _appended(
        self,
        stays: Mask | Indices,
        ids: Indices,
        inputs: Array,
        labels: Array,
        offsets: Array,
        call: int,
    ) -> "AdaptationData":
        return replace(
            self,
            labelled=np.vstack([self.labelled[stays], inputs]),
            labels=np.append(self.labels[stays], labels),
            offsets=np.append(self.offsets[stays], offsets),
            labelled_ids=np.append(self.labelled_ids[stays], ids),
            calls=np.append(self.calls[stays], np.full(len(ids), call)),
        )

    def _unlabelled_at(self, rows: Mask) -> "AdaptationData":
        return replace(
            self, unlabelled=self.unlabelled[rows], unlabelled_ids=self.unlabelled_ids[rows]
        )

    def _sampled(self, ids: Indices, inputs: Array, most: int) -> "AdaptationData":
        """With these unlabelled rows too, and at most `most` in all."""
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


def taken_in(
    table: TableEncoder,
    earlier: tuple[AdaptationData, ...],
    frame: pd.DataFrame,
    y: Any,
    ids: Any,
    most: int,
    is_telling: Callable[[Batch], bool],
) -> tuple[AdaptationData, ...]:
    """What is kept of each task after these rows too.

    That is at most `most` unlabelled ones, and none unless they are telling.
    """
    labels = None if y is None else table.outcome.read(y, frame.index)
    batches = table.batches(frame)
    cases = None if ids is None else read_case_ids(ids, frame.index, [rows for rows, _ in batches])
    kept = {entry.task: entry for entry in earlier}
    call = 1 + max((int(entry.calls.max(initial=0)) for entry in earlier), default=0)
    for rows, batch in batches:
        if batch.task is None:
            raise ValueError(
                f"Column {table.schema.task!r} has no task id in rows "
                f"{listed(frame.index[rows].tolist())}. Say which task each row is from."
            )
        inputs = batch.marked
        data = kept.get(batch.task) or AdaptationData.empty(batch.task, inputs.shape[1])
        room = most if len(data.unlabelled) or is_telling(batch) else 0
        if labels is not None and cases is not None:
            data = data.with_cases(cases[rows], inputs, labels[rows], batch.offsets)
        elif labels is not None:
            data = data.with_labelled(inputs, labels[rows], batch.offsets, call)
        elif cases is not None:
            data = data.with_unlabelled_cases(cases[rows], inputs, batch.offsets, room)
        else:
            data = data.with_unlabelled(inputs, room)
        if len(data.labelled) + len(data.unlabelled):
            kept[batch.task] = data
    return tuple(kept.values())


def repeated_rows(
    table: TableEncoder, earlier: tuple[AdaptationData, ...], frame: pd.DataFrame, y: Any
) -> int:
    """The size of the largest earlier call without ids whose labelled rows are all here again.

    A few rows may recur by chance, so a small call counts only if it is the whole of this one.
    """
    labels, given = table.outcome.read(y, frame.index), {}
    for rows, batch in table.batches(frame):
        given[batch.task] = np.column_stack([batch.marked, batch.offsets, labels[rows]])
    sizes: Counter[int] = Counter()
    missed = set()
    for data in earlier:
        old = np.column_stack([data.labelled, data.offsets, data.labels])
        for call in np.unique(data.calls[data.labelled_ids == NO_CASE]).tolist():
            own = old[(data.calls == call) & (data.labelled_ids == NO_CASE)]
            sizes[call] += len(own)
            if _absent(own, given.get(data.task, own[:0])).any():
                missed.add(call)
    found = [size for call, size in sizes.items() if call not in missed]
    return max((size for size in found if size >= min(LEAST_REPEAT, len(frame))), default=0)
