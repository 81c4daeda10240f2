"""Sharp thresholds, which a smooth kernel can only blur, as extra inputs with two values."""

from dataclasses import dataclass, replace

import numpy as np

from tutelage.gp.arrays import Array, Indices, require_shapes


@dataclass(frozen=True)
class Thresholds:
    inputs: Indices
    cuts: Array
    height: float = 2.0  # the distance between the two values

    def __post_init__(self) -> None:
        require_shapes((self.inputs, "thresholds"), (self.cuts, "thresholds"))

    @classmethod
    def none(cls) -> "Thresholds":
        return cls(np.empty(0, dtype=np.intp), np.empty(0))

    def __len__(self) -> int:
        return len(self.cuts)

    def __add__(self, other: "Thresholds") -> "Thresholds":
        inputs, cuts = np.append(self.inputs, other.inputs), np.append(self.cuts, other.cuts)
        return replace(self, inputs=inputs, cuts=cuts)

    def extend(self, inputs: Array) -> Array:
        """The inputs, followed by a column for each threshold."""
        if not len(self):
            return inputs
        above = (inputs[:, self.inputs] > self.cuts).astype(inputs.dtype)
        return np.hstack([inputs, self.height * (above - 0.5)])
