"""Rows as inference sees them: their labels, and their tasks in groups that run as batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from tutelage.gp.arrays import Array, Indices, Mask
from tutelage.gp.sampling import chunks

PADDED_SIZES = np.array([8, 16, 32, 64])  # a small task is padded to the first that holds it


@dataclass(frozen=True)
class Observations:
    targets: Array  # (latents, rows), after an axis of fields if the likelihood has several
    weights: Array  # (rows,): a weight of k stands for k copies of the row
    offsets: Array  # (rows,) or (latents, rows): added to the latent value, as a log exposure is

    @classmethod
    def of(cls, targets: Array) -> "Observations":
        """With unit weights and no offsets."""
        rows = targets.shape[-1]
        return cls(targets, np.ones(rows), np.zeros(rows))

    @classmethod
    def joined(cls, parts: "Sequence[Observations]") -> "Observations":
        fields = zip(*((part.targets, part.weights, part.offsets) for part in parts), strict=True)
        return cls(*(np.concatenate(field, axis=-1) for field in fields))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the rows' latent values."""
        return self.targets.shape[-2:]

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Indices) -> "Observations":
        return Observations(self.targets[..., rows], self.weights[rows], self.offsets[..., rows])

    def for_latents(self, latents: slice | Indices) -> "Observations":
        offsets = self.offsets[latents] if self.offsets.ndim > 1 else self.offsets
        return Observations(self.targets[..., latents, :], self.weights, offsets)

    def for_components(self) -> "Observations":
        """So that they broadcast against arrays of shape (latents, components, rows)."""
        return Observations(self.targets[..., None, :], self.weights, self.offsets[..., None, :])

    def raised(self, levels: Array) -> "Observations":
        """With more offsets, of shape (latents, rows)."""
        return replace(self, offsets=self.offsets + levels)


@dataclass(frozen=True)
class Piece:
    """Rows of some of a group's tasks, as a table with a line for each task."""

    tasks: slice  # within the group
    rows: slice | Indices  # a run of one task's, or positions of shape (tasks, rows)
    present: Mask | None = None  # which positions are not padding

    def take(self, values: Array) -> Array:
        """Padding repeats some other row."""
        return values[None, self.rows] if self.present is None else values[self.rows]

    def take_masked(self, values: Array) -> Array:
        """One number for each row, and zero for padding."""
        return self.take(values) if self.present is None else self.take(values) * self.present

    def put(self, out: Array, values: Array) -> None:
        if isinstance(self.rows, slice):
            out[self.rows] = values[0]
        else:
            out[self.rows[self.present]] = values[self.present]


@dataclass(frozen=True)
class TaskGroup:
    tasks: Indices
    pieces: tuple[Piece, ...]  # small tasks have one between them
    sizes: Indices


@dataclass(frozen=True)
class TaskRows:
    """The task of each row, for rows that are sorted by task."""

    tasks: Indices  # (rows,), ascending
    count: int  # of tasks, some of which may have no rows
    _groups: dict[int, list[TaskGroup]] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.tasks, minlength=self.count)

    @cached_property
    def starts(self) -> Indices:
        """Of each task's rows and, last, the end of them all."""
        return np.append(0, np.cumsum(self.sizes))

    def positions(self) -> list[Indices]:
        return [np.arange(start, stop) for start, stop in pairwise(self.starts.tolist())]

    def totals(self, values: Array) -> Array:
        return np.bincount(self.tasks, values, self.count).astype(float)

    def weighted_sums(self, phi: Array, weights: Array) -> Array:
        """Of each task's rows of `phi`."""
        by_task = weights.astype(phi.dtype), np.arange(len(phi)), self.starts
        sums: Array = csr_array(by_task, shape=(self.count, len(phi))) @ phi
        return sums

    def groups(self, width: int) -> list[TaskGroup]:
        """Tasks of like size, so few at a time that their matrices of this width stay in cache."""
        if width not in self._groups:
            self._groups[width] = list(self._grouped(width))
        return self._groups[width]

    def _grouped(self, width: int) -> Iterator[TaskGroup]:
        classes = np.searchsorted(PADDED_SIZES, self.sizes)
        for size_class in np.unique(classes).tolist():
            alike, small = np.flatnonzero(classes == size_class), size_class < len(PADDED_SIZES)
            cells = width * max(width, PADDED_SIZES[size_class] if small else 0)
            for part in chunks(len(alike), cells, least=1):
                tasks = alike[part]
                pieces = [self._padded(tasks)] if small else self._runs(tasks, width)
                yield TaskGroup(tasks, tuple(pieces), self.sizes[tasks])

    def _padded(self, tasks: Indices) -> Piece:
        places = np.arange(max(self.sizes[tasks].max(), 1))
        present = places < self.sizes[tasks, None]
        return Piece(slice(None), np.where(present, self.starts[tasks, None] + places, 0), present)

    def _runs(self, tasks: Indices, width: int) -> list[Piece]:
        spans = zip(self.starts[tasks].tolist(), self.sizes[tasks].tolist(), strict=True)
        return [
            Piece(slice(k, k + 1), slice(start + rows.start, start + rows.stop))
            for k, (start, size) in enumerate(spans)
            for rows in chunks(size, width)
        ]
