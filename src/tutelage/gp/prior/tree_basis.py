"""Boosted trees as a prior mean, on which each task has its own intercept and slope."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, require, require_shapes
from tutelage.gp.prior.basis import Features
from tutelage.gp.prior.linear_basis import SCORE_SCALE, ScoreBasis

CHUNK_CELLS = 2**15  # rows times trees; the working arrays then stay in the nearest cache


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
        trees, nodes = self.cuts.shape
        values = self.leaves.reshape(trees * (nodes + 1), -1)
        roots, step = np.arange(trees) * nodes, max(1, CHUNK_CELLS // trees)
        totals = np.empty((len(inputs), values.shape[1]))
        for start in range(0, len(inputs), step):
            part = np.ascontiguousarray(inputs[start : start + step], dtype=np.float32)
            row_starts = np.arange(0, part.size, part.shape[1])[:, None]
            at, back = np.tile(roots, (len(part), 1)), 1 - roots
            for _ in range(nodes.bit_length()):
                above = part.take(row_starts + self.inputs.take(at)) > self.cuts.take(at)
                at += at + back + above
            at += np.arange(trees) - nodes
            totals[start : start + step] = values.take(at, axis=0).sum(axis=1, dtype=np.float64)
        return totals


@dataclass(frozen=True)
class TreeBasis:
    trees: Trees
    intercept_scale: float
    score_scale: float = SCORE_SCALE

    def require_sizes(self, inputs: int, tasks: int, latents: int) -> None:
        require(len(self.trees), "trees are missing")
        require(np.isin(self.trees.inputs, np.arange(inputs)).all(), "no such input")
        require_shapes((self.trees.leaves, "trees leaves latents"), latents=latents)

    @property
    def size(self) -> int:
        return 2 if self.trees.leaves.shape[2] == 1 else 1

    def features(self, inputs: Array) -> Features:
        return ScoreBasis(self.intercept_scale, self.score_scale).features(self.trees.total(inputs))
