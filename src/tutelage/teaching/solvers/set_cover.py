"""Ruling out rival concepts with few items: set cover and maximum coverage, exactly.

`rivals[r, i]` is true if item i rules out rival r. With m rivals left, the loss is log(1 + m).
"""

import math
import time
from collections.abc import Iterator

import numpy as np

from tutelage.teaching.arrays import Array, blocks
from tutelage.teaching.problem import Problem, beats

Node = tuple[list[int], Array, Array]


def greedy(rivals: Array) -> tuple[list[int], list[int]]:
    """Items that each rule out the most, and the rivals left after 0, 1, 2, ... of them."""
    items, left = [], [len(rivals)]
    gains, alive = rivals.sum(axis=0), np.ones(len(rivals), dtype=bool)
    while gains.any():
        items.append(int(np.argmax(gains)))
        gone = alive & rivals[:, items[-1]]
        gains, alive = gains - rivals[gone].sum(axis=0), alive & ~gone
        left.append(int(alive.sum()))
    return items, left


def best_items(rivals: Array, problem: Problem) -> tuple[Array, float]:
    """The best items found, most helpful first, and a lower bound on the impedance.

    With a fixed size there may be fewer, if more would rule out nothing.
    """
    items, left = greedy(rivals)
    unavoidable, cost = left[-1], problem.cost
    search = _Search(rivals, problem.deadline)
    if problem.size is not None:
        best, least = items[: problem.size], left[min(problem.size, len(items))]
        if least > unavoidable and (found := search.fewer_left(problem.size, least)):
            best, least = found
        bound = math.log1p(unavoidable if search.cut_short else least) + cost * problem.size
    else:
        bound, size = min((math.log1p(m) + cost * k, k) for k, m in enumerate(left))
        best, k = items[:size], 2  # greedy is exact for one item
        while beats(floor := math.log1p(unavoidable) + cost * k, bound) and k < len(items):
            # To win, k items must leave fewer than this many.
            ceiling = math.ceil(math.expm1(bound - cost * k) * (1 - 1e-12))
            if found := search.fewer_left(k, ceiling):
                best, bound = found[0], math.log1p(found[1]) + cost * len(found[0])
            if search.cut_short:
                bound = min(bound, floor)
                break
            k += 1
    chosen = np.array(best, dtype=np.intp)
    return chosen[greedy(rivals[:, chosen])[0]], bound


def least_size(rivals: Array, at_least: int) -> int:
    """The size of the smallest full cover, or `at_least` if that is larger."""
    search, size = _Search(rivals, math.inf), len(greedy(rivals)[0])
    while size > at_least and (found := search.fewer_left(size - 1, 1)):
        size = len(found[0])
    return max(size, at_least)


class _Search:
    """Depth first, branching on the rival that the fewest items rule out.

    Either one of its items is chosen, or none is and it stays. An item that has been tried is
    barred from later branches, and the last two items are chosen together by one matrix product.
    """

    def __init__(self, rivals: Array, deadline: float) -> None:
        self.hits, self.deadline, self.cut_short = rivals.astype(np.float32), deadline, False
        self.ceiling = 0
        self.best: list[int] | None = None

    def fewer_left(self, size: int, ceiling: int) -> tuple[list[int], int] | None:
        """Up to `size` items that leave the fewest rivals, if that is fewer than `ceiling`."""
        self.ceiling, self.best = ceiling, None
        rivals, items = self.hits.shape
        stack: list[Iterator[Node]] = [iter([([], np.arange(rivals), np.ones(items, np.float32))])]
        while stack and self.ceiling:
            if time.monotonic() >= self.deadline:
                self.cut_short = True
                break
            if (node := next(stack[-1], None)) is None:
                stack.pop()
                continue
            chosen, alive, allowed = node
            self._offer(chosen, len(alive))
            if size - len(chosen) > 2:
                stack.append(self._branches(chosen, alive, allowed.copy(), size - len(chosen)))
            elif size > len(chosen):
                self._finish(chosen, self.hits[alive], allowed, size - len(chosen))
        return None if self.best is None else (self.best, self.ceiling)

    def _offer(self, chosen: list[int], left: int) -> None:
        if left < self.ceiling:
            self.best, self.ceiling = chosen, left

    def _branches(
        self, chosen: list[int], alive: Array, allowed: Array, more: int
    ) -> Iterator[Node]:
        hits = self.hits[alive]
        gains = hits.sum(axis=0) * allowed
        while True:
            ways = hits @ allowed
            if np.count_nonzero(ways == 0) >= self.ceiling or not ways.any():
                return
            items = np.flatnonzero(hits[np.argmin(np.where(ways > 0, ways, np.inf))] * allowed)
            for item in items[np.argsort(-gains[items], kind="stable")]:
                if len(alive) - np.sort(gains)[-more:].sum() >= self.ceiling:
                    return
                allowed[item] = gains[item] = 0
                yield [*chosen, int(item)], alive[hits[:, item] == 0], allowed

    def _finish(self, chosen: list[int], hits: Array, allowed: Array, more: int) -> None:
        gains = np.ones(len(hits), np.float32) @ hits
        if more == 1:
            self._offer([*chosen, int(np.argmax(gains))], len(hits) - int(gains.max()))
            return
        # The better of the two must do half of the work.
        firsts = np.flatnonzero(2 * gains * allowed > len(hits) - self.ceiling)
        for block in blocks(len(firsts), len(gains)):
            both = gains[firsts[block], None] + gains - hits[:, firsts[block]].T @ hits
            first, second = divmod(int(both.argmax()), len(gains))
            pair = [int(firsts[block][first]), second]
            self._offer([*chosen, *pair], len(hits) - int(both[first, second]))
