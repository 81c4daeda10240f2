"""Labels as inference sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tutelage.gp.arrays import Array, Indices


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
