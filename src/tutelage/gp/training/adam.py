"""Gradient steps of about the same length in every coordinate (Kingma and Ba 2015)."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array

# Short memories, since a whole optimisation is only a few dozen steps.
MOMENTUM, MEMORY = 0.6, 0.9
LEAST_GRADIENT = 1e-3  # below this a coordinate slows down


@dataclass
class Adam:
    count: int = 0
    mean: Array | float = 0.0
    square: Array | float = 0.0

    def direction(self, gradient: Array) -> Array:
        self.count += 1
        self.mean = MOMENTUM * self.mean + (1 - MOMENTUM) * gradient
        self.square = MEMORY * self.square + (1 - MEMORY) * gradient**2
        scale = np.sqrt(self.square / (1 - MEMORY**self.count)) + LEAST_GRADIENT
        direction: Array = self.mean / (1 - MOMENTUM**self.count) / scale
        return direction
