"""Labels as inference sees them, and where each task's rows lie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from tutelage.gp.arrays import Array, Indices
from tutelage.gp.sampling import chunks


@dataclass(frozen=True)
class Observations:
    targets: Array  # (latents, rows)
    weights: Array  # (rows,): a weight of k stands for k copies of the row
    offsets: Array  # (rows,): added to the latent value, as a log exposure is

    @classmethod
    def of(cls, targets: Array) -> "Observations":
        """With unit weights and no offsets."""
        rows = targets.shape[-1]
        return cls(targets, np.ones(rows), np.zeros(rows))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Indices) -> "Observations":
        return Observations(self.targets[..., rows], self.weights[rows], self.offsets[rows])

    def for_latents(self, latents: slice | Indices) -> "Observations":
        return replace(self, targets=self.targets[latents])

    def for_components(self) -> "Observations":
        """With targets that broadcast against arrays of shape (latents, components, rows)."""
        return replace(self, targets=self.targets[:, None])


@dataclass(frozen=True)
class TaskRows:
    """The task of each row, for rows that are sorted by task."""

    tasks: Indices  # (rows,), ascending
    count: int  # of tasks, some of which may have no rows

    def blocks(self, width: int) -> Iterator[tuple[int, slice]]:
        """Runs of one task's rows, none too long for the cache."""
        for task, (start, stop) in enumerate(self._spans):
            for rows in chunks(stop - start, width):
                yield task, slice(start + rows.start, start + rows.stop)

    def positions(self) -> list[Indices]:
        return [np.arange(start, stop) for start, stop in self._spans]

    def totals(self, values: Array) -> Array:
        return np.bincount(self.tasks, values, self.count).astype(float)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        return list(pairwise(np.searchsorted(self.tasks, np.arange(self.count + 1)).tolist()))
