"""Boosted trees as a prior mean, on which each task has its own intercept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tutelage._words import require
from tutelage.gp.arrays import Array, Indices, require_shapes
from tutelage.gp.bases.base import Features
from tutelage.gp.bases.linear import ScoreBasis
from tutelage.gp.sampling import chunks

CHUNK_WIDTH = 32  # about how many trees are taken at once
LARGEST_LEAF = 1e4  # far past any fitted one


@dataclass(frozen=True)
class Trees:
    """Complete binary trees of one depth, with no pointers: node n has the children 2n + 1, 2n + 2.

    A row goes to the second child if its input is above the cut.
    """

    inputs: Indices  # (trees, 2^depth − 1)
    cuts: Array  # likewise
    leaves: Array  # (trees, 2^depth, latents)

    def __post_init__(self) -> None:
        require_shapes(
            (self.inputs, "trees nodes"),
            (self.cuts, "trees nodes"),
            (self.leaves, "trees leaves latents"),
        )
        leaves = self.leaves.shape[1]
        require(leaves <= 256, "a tree is too deep")
        require(
            leaves == self.cuts.shape[1] + 1 == 2 ** (leaves.bit_length() - 1),
            "a tree is not whole",
        )

    @classmethod
    def mean(cls, ensembles: "list[Trees]") -> "Trees":
        parts = zip(
            *((e.inputs, e.cuts, e.leaves / len(ensembles)) for e in ensembles), strict=True
        )
        return cls(*(np.concatenate(part) for part in parts))

    def __len__(self) -> int:
        return len(self.cuts)

    def total(self, inputs: Array) -> Array:
        """The sum of the trees at each row, of shape (rows, latents)."""
        tested, cuts, places = self._tests
        totals = np.zeros((len(inputs), self.leaves.shape[2]))
        for rows in chunks(len(inputs), CHUNK_WIDTH):
            columns = np.ascontiguousarray(inputs[rows].T, dtype=np.float32)
            count = columns.shape[1]
            tests = (columns[tested[own]] > cuts[own, None] for own in chunks(len(cuts), count, 1))
            above = np.vstack([np.packbits(part, axis=1) for part in tests])
            for trees in chunks(len(self), count * totals.shape[1], 1):
                values = self.leaves[trees].astype(float)
                reached = leaves_reached(above[places[:, trees]], count)
                reached = reached + values.shape[1] * np.arange(len(values))[:, None]
                totals[rows] += (
                    values.reshape(-1, values.shape[2]).take(reached, axis=0).sum(axis=0)
                )
        return totals

    @cached_property
    def _tests(self) -> tuple[Indices, Array, Indices]:
        """The distinct inputs and cuts, which many nodes share, and the place of each node's."""
        pairs, places = np.unique(self.inputs.T + 1j * self.cuts.T, return_inverse=True)
        cuts = pairs.imag.astype(self.cuts.dtype)
        return pairs.real.astype(np.intp), cuts, places.reshape(self.cuts.T.shape)


def leaves_reached(above: NDArray[np.uint8], rows: int) -> NDArray[np.uint8]:
    """Of shape (trees, rows), from every node's test, of shape (nodes, trees, bytes).

    With eight rows to a byte, testing every node is faster than following each row's path.
    """
    levels = [
        above[2**depth - 1 : 2 ** (depth + 1) - 1] for depth in range(len(above).bit_length())
    ]
    reached = np.zeros((above.shape[1], rows), np.uint8)
    while levels:
        turn, *below = levels
        reached += reached + np.unpackbits(turn[0], axis=1, count=rows)
        # Keep, of each deeper level, the half that lies under the child taken.
        halves = ((level[: len(level) // 2], level[len(level) // 2 :]) for level in below)
        levels = [first ^ ((first ^ second) & turn) for first, second in halves]
    return reached


@dataclass(frozen=True)
class TreeBasis:
    trees: Trees
    intercept_scale: float
    score_scale: float = 0.0

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require(len(self.trees), "trees are missing")
        require(np.isin(self.trees.inputs, np.arange(inputs)).all(), "no such input")
        require_shapes((self.trees.leaves, "trees leaves latents"), latents=latents)
        require(np.abs(self.trees.leaves).max() <= LARGEST_LEAF, "a leaf is out of range")

    @property
    def size(self) -> int:
        return 2 if self.score_scale and self.trees.leaves.shape[2] == 1 else 1

    def features(self, inputs: Array) -> Features:
        return ScoreBasis(self.intercept_scale, self.score_scale).features(self.trees.total(inputs))
