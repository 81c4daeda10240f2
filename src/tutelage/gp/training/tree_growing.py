"""Growing one regression tree, level by level, from histograms of inputs that are binned once."""

from dataclasses import dataclass

import numpy as np

from tutelage.gp.arrays import Array, Indices, Mask

DEPTH, LEAST_LEAF = 4, 8
BINS = 128
NO_CUT = 1e6  # past any input: the end of the last bin, at which a node does not split


@dataclass(frozen=True)
class Binned:
    """A row's code is above b exactly where its input is above cut b."""

    codes: Indices  # (inputs, rows)
    cuts: Array  # (inputs, BINS)

    @classmethod
    def of(cls, inputs: Array) -> "Binned":
        columns = np.ascontiguousarray(inputs.T, dtype=np.float32)
        codes = np.empty(columns.shape, np.uint8)
        cuts = np.full((len(columns), BINS), NO_CUT, np.float32)
        for column, own_codes, own_cuts in zip(columns, codes, cuts, strict=True):
            ordered = np.sort(column)
            gaps = np.flatnonzero(np.diff(ordered))
            if len(gaps) >= BINS:
                quantiles = np.arange(1, BINS) * len(ordered) // BINS
                gaps = np.unique(gaps[np.minimum(np.searchsorted(gaps, quantiles), len(gaps) - 1)])
            low, high = ordered[gaps], ordered[gaps + 1]
            middles = low / 2 + high / 2
            own_cuts[: len(gaps)] = np.where(middles < high, middles, low)  # it may round up
            own_codes[:] = np.searchsorted(own_cuts, column)
        return cls(codes, cuts)

    def all_cuts(self, inputs: Indices) -> Mask:
        return self.cuts[inputs] < NO_CUT

    def some_cuts(self, inputs: Indices, count: int, rng: np.random.Generator) -> Mask:
        tried, counts = np.zeros((len(inputs), BINS), bool), self.all_cuts(inputs).sum(axis=1)
        drawn = rng.random((len(inputs), count)) * counts[:, None]
        np.put_along_axis(tried, drawn.astype(np.intp), True, axis=1)
        return tried


def grow_tree(
    codes: Indices, tried: Mask, targets: Array, weights: Array, allowed: Mask
) -> tuple[Indices, Indices, Array]:
    """Each node's input and cut, and how much it lowers the weighted squared error.

    `tried` marks the cuts to try, of shape (inputs, BINS), and `allowed` the inputs that each node
    may use. `targets` is of shape (outputs, rows).
    """
    # The cuts divide each input into cells, which lie end to end in one histogram for each node.
    is_end = tried | (np.arange(BINS) == BINS - 1)
    owners, ends = np.nonzero(is_end)
    cell_of_code = np.cumsum(is_end) - is_end.ravel()
    cells = cell_of_code.take(codes + BINS * np.arange(len(codes))[:, None])
    summed = np.tile(np.vstack([weights, weights * targets]), len(codes))
    rows, nodes, found = np.arange(len(weights)), np.zeros(len(weights), np.intp), []
    for count in 2 ** np.arange(DEPTH):
        places, size = (cells + len(ends) * nodes).ravel(), count * len(ends)
        sums = np.array([np.bincount(places, part, size) for part in (None, *summed)])
        left = np.cumsum(sums.reshape(len(sums), count, -1), axis=-1)
        totals = left[..., -1:] / len(codes)
        left -= owners * totals  # each earlier input has added all of the node's rows
        sizes, masses = left[:2] * (totals[:2] - left[:2])
        excesses = left[2:] * totals[1] - left[1] * totals[2:]
        splits = sizes >= np.maximum(LEAST_LEAF * (totals[0] - LEAST_LEAF), LEAST_LEAF**2)
        splits &= allowed[count - 1 : 2 * count - 1, owners]
        gains = (excesses**2).sum(axis=0) * splits / (np.abs(masses) * totals[1] + 1e-30)
        best = np.where(gains.any(axis=1), gains.argmax(axis=1), len(ends) - 1)
        found.append((owners[best], ends[best], gains.max(axis=1)))
        nodes = 2 * nodes + (codes[owners[best][nodes], rows] > ends[best][nodes])
    inputs, cuts, gains = map(np.concatenate, zip(*found, strict=True))
    return inputs, cuts, gains
