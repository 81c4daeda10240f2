"""The best counts for Dirichlet learners, and documents for the worst naive Bayes one.

Greedy allocation is exact for any weighted mean of the pupils. For the worst pupil, the weights
with the greatest bound start a local search. Only counts whose weighted mean is below the best
found could beat it, and for one Dirichlet there are usually few enough to score them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from tutelage.teaching.arrays import Array, blocks, interleaved
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.allocation import (
    Allocation,
    as_solution,
    dirichlet_gradient,
    dirichlet_loss,
)
from tutelage.teaching.solvers.documents import Priors, best_documents, distribute
from tutelage.teaching.solvers.goal import Among, Goal, best_mixture

_ROUNDS = 60
# The proof stops after about this many numbers for each pupil.
_PROOF_WORK = 2_000_000
# The documents of each class, and the count of each word in each class.
Counts = tuple[Array, Array]

_DOCUMENT_ROUNDS = 40
_STARTS = 3
# A move takes a count from one of this many categories, and gives it to one of as many.
_MOVABLE = 30


def best_counts(problem: Problem, alphas: Array, target: Array, goal: Goal) -> SolverResult:
    """Category numbers, no more of each than any pool holds. `alphas` has a row for each pupil."""
    caps = np.full(len(target), np.inf)
    if problem.pool is not None:
        caps = np.bincount(problem.pool, minlength=len(target)) * 1.0
        caps[problem.repeats & (caps > 0)] = np.inf
    if not goal.worst:
        order, _ = Allocation(alphas, goal.weights, target, caps).best(problem.size, problem.cost)
        return as_solution(problem, order, proved=True)
    counts, bound = _Worst(problem, alphas, target, caps).best(goal.weights)
    return as_solution(problem, interleaved(counts), bound)


def real_class_counts(problem: Problem, alphas: Array, goal: Goal, n: float) -> tuple[Array, float]:
    """Step 1: the best real counts that sum to n, and the least of a weighted mean's tangent."""
    target, scale = problem.target, np.sqrt(n + 1)

    def losses(z: Array, among: Among) -> tuple[Array, Array]:
        # The counts are n z / Σz. The last term pins the scale of z, which is otherwise free.
        total = max(z.sum(), np.finfo(float).tiny)
        after = alphas[among] + n * z / total
        gradients = dirichlet_gradient(after, target)
        gradients = n * (gradients - gradients @ z[:, None] / total) / total
        return dirichlet_loss(after, target) + (total - scale) ** 2 / 2, gradients + total - scale

    z, weights = goal.minimise(problem, losses, scale * target, 0)
    s = n * z / z.sum()
    gradient = weights @ dirichlet_gradient(alphas + s, target)
    return s, weights @ dirichlet_loss(alphas + s, target) + n * gradient.min() - gradient @ s


class _Worst:
    def __init__(self, problem: Problem, alphas: Array, target: Array, caps: Array) -> None:
        self.problem, self.alphas, self.target, self.caps = problem, alphas, target, caps
        self.work = 0

    def best(self, weights: Array) -> tuple[Array, float]:
        """The best counts found, and a lower bound on the impedance."""
        mixture = best_mixture(self.problem, self._for_mean, weights, _ROUNDS)
        lessons = np.array(mixture.lessons)
        rounded = np.diff(np.rint(np.cumsum(mixture.shares @ lessons)), prepend=0).astype(np.intp)
        starts = [lessons[np.argmin(self._worst(lessons))]]
        if self.problem.size in (None, rounded.sum()) and np.all(rounded <= self.caps):
            starts.append(rounded)
        ends = np.array([self._descend(start, mixture.weights) for start in starts])
        return self._prove(ends[np.argmin(self._worst(ends))], mixture.weights)

    def _impedances(self, counts: Array) -> Array:
        effort = self.problem.cost * int(counts.sum())
        return dirichlet_loss(self.alphas + counts, self.target) + effort

    def _worst(self, lessons: Array) -> Array:
        worst = self.problem.cost * lessons.sum(axis=1)
        for block in blocks(len(lessons), self.alphas.size):
            worst[block] += dirichlet_loss(self.alphas + lessons[block, None], self.target).max(1)
        return np.asarray(worst)

    def _for_mean(self, weights: Array) -> tuple[Array, Array, float]:
        greedy = Allocation(self.alphas, weights, self.target, self.caps)
        order, _ = greedy.best(self.problem.size, self.problem.cost)
        counts = np.bincount(order, minlength=len(self.caps))
        each = self._impedances(counts)
        return counts, each, float(weights @ each)

    def _descend(self, counts: Array, weights: Array) -> Array:
        cost = self.problem.cost if self.problem.size is None else None
        moves = Moves(self.alphas[:, None], self.target, cost, weights)
        while not self.problem.out_of_time:
            scores = self._impedances(counts)
            if (moved := moves.best(counts[None], scores, counts > 0, counts < self.caps)) is None:
                break
            counts = moved[0]
        return counts

    def _prove(self, best: Array, weights: Array) -> tuple[Array, float]:
        """Try each size whose least weighted mean is below the best, lowest mean first."""
        problem, value = self.problem, float(self._impedances(best).max())
        of_nothing = weights @ dirichlet_loss(self.alphas, self.target)
        greedy = Allocation(self.alphas, weights, self.target, self.caps)
        if problem.size is None:
            order, changes = greedy.up_to(value - of_nothing, problem.cost)
        else:
            order, changes = greedy.first(problem.size)
        means = of_nothing + changes + problem.cost * np.arange(len(changes))
        for n in np.argsort(means) if problem.size is None else [problem.size]:
            if not beats(means[n], value):
                break
            centre = np.bincount(order[:n], minlength=len(best))
            if (rivals := self._rivals(centre, weights, value - means[n])) is None:
                return best, float(means[n])
            if (scores := self._worst(rivals)).min() < value:
                best, value = rivals[np.argmin(scores)], float(scores.min())
        return best, value

    def _rivals(self, centre: Array, weights: Array, slack: float) -> Array | None:
        """The counts of the same total whose weighted mean is within `slack` of the least.

        `centre` has the least. None if there are too many.
        """
        steps, excess = self._excess(centre, weights, slack)
        allowed = excess <= slack
        movable = np.flatnonzero(allowed.sum(axis=1) > 1)
        # How far the categories still to come can move the total, down and up.
        reach = np.array([steps[row][[0, -1]] for row in allowed[movable]]).reshape(-1, 2)
        later = reach.sum(axis=0) - np.cumsum(reach, axis=0)
        moves, spent = np.zeros((1, 0), np.intp), np.zeros(1)
        for k, (down, up) in zip(movable, later, strict=True):
            self.work += len(moves) * (len(steps) + moves.shape[1])
            if self.work > _PROOF_WORK or self.problem.out_of_time:
                return None
            total, costs = moves.sum(axis=1, keepdims=True) + steps, spent[:, None] + excess[k]
            old, step = np.nonzero((costs <= slack) & (total + down <= 0) & (total + up >= 0))
            moves, spent = np.c_[moves[old], steps[step]], costs[old, step]
        self.work += len(moves) * len(centre)
        if self.work > _PROOF_WORK:
            return None
        rivals = np.tile(centre, (len(moves), 1))
        rivals[:, movable] += moves
        return rivals

    def _excess(self, centre: Array, weights: Array, slack: float) -> tuple[Array, Array]:
        """Changes to a count, and what each adds to the mean beyond the multiplier of the total.

        None of those is negative, and changes that sum to zero add just their sum.
        """
        alphas, weights = self.alphas[weights > 0].T, weights[weights > 0]
        last = np.log(alphas + centre[:, None] - 1) @ weights - np.log(self.target)
        prices = np.log(self.target) + (last[centre > 0].max() if centre.any() else 0)
        width = 2
        while True:
            steps = np.arange(-width, width + 1)
            counts = centre[:, None] + steps
            values = gammaln(alphas[:, None] + counts[..., None]) @ weights
            excess = values - values[:, [width]] - prices[:, None] * steps
            excess[(counts < 0) | (counts > np.minimum(self.caps, centre.sum())[:, None])] = np.inf
            self.work += excess.size
            if np.all(excess[:, [0, -1]] > slack):
                return steps, excess
            width *= 2


def documents_for_worst(problem: Problem, priors: Priors) -> SolverResult:
    def solve(weights: Array) -> tuple[Counts, Array, float]:
        found = best_documents(problem, priors._replace(weights=weights))
        words, labels = found.examples
        members = labels == np.arange(priors.class_alphas.shape[1])[:, None]
        counts = members.sum(axis=1), members @ words
        each = _impedances(problem, priors, counts)
        return counts, each, float(weights @ each) if found.proved else found.bound

    def worst(counts: Counts) -> float:
        return float(_impedances(problem, priors, counts).max())

    mixture = best_mixture(problem, solve, priors.weights, _DOCUMENT_ROUNDS)
    starts = sorted(mixture.lessons, key=worst)[:_STARTS]
    hardest = priors._replace(weights=mixture.weights)
    documents, words = min((_descend(problem, hardest, start) for start in starts), key=worst)
    by_class = [np.repeat(np.arange(len(row)), row) for row in words]
    return SolverResult(distribute(interleaved(documents), by_class, words.shape[1]), mixture.bound)


def _impedances(problem: Problem, priors: Priors, counts: Counts) -> Array:
    (documents, words), (of_classes, of_words) = counts, problem.target
    losses = dirichlet_loss(priors.word_alphas + words, of_words).sum(axis=1)
    losses += dirichlet_loss(priors.class_alphas + documents, of_classes)
    return np.asarray(losses + problem.cost * documents.sum() + problem.word_cost * words.sum())


def _descend(problem: Problem, priors: Priors, counts: Counts) -> Counts:
    """Change one word or one document while that helps. A class with words keeps a document."""
    cost = problem.cost if problem.size is None else None
    word_cost = problem.word_cost if problem.words is None else None
    of_labels = Moves(priors.class_alphas[:, None], problem.target[0], cost, priors.weights)
    of_words = Moves(priors.word_alphas, problem.target[1], word_cost, priors.weights)
    documents, words = counts
    while not problem.out_of_time:
        scores = _impedances(problem, priors, (documents, words))
        has_room = np.broadcast_to(documents[:, None] > 0, words.shape)
        spare = documents > words.any(axis=1)
        if (moved := of_words.best(words, scores, words > 0, has_room)) is not None:
            words = moved
        elif (moved := of_labels.best(documents[None], scores, spare, documents >= 0)) is not None:
            documents = moved[0]
        else:
            break
    return documents, words


@dataclass(frozen=True)
class Moves:
    """For one or more Dirichlets a pupil: `alphas` has shape (pupils, Dirichlets, categories).

    `cost` is that of a count, or None if their number is fixed. `weights` on the pupils pick the
    categories worth trying.
    """

    alphas: Array
    target: Array
    cost: float | None
    weights: Array

    def best(self, counts: Array, scores: Array, may_give: Array, may_take: Array) -> Array | None:
        """The counts with one moved, added or dropped; None if that cannot lower the top score."""
        after, cost, width = self.alphas + counts, self.cost or 0, counts.shape[1]
        totals = after.sum(axis=2, keepdims=True)
        givers, fewer = self._least(
            np.log(self.target * (totals - 1) / (after - 1)) - cost, may_give
        )
        takers, more = self._least(np.log(after / self.target / totals) + cost, may_take)
        # A move within one Dirichlet leaves its total as it was.
        within = givers[:, None] // width == takers // width
        correction = -np.log1p(-1 / totals[:, givers // width])
        changes = fewer[:, :, None] + more[:, None] + np.where(within, correction, 0)
        worst = (scores[:, None, None] + changes).max(axis=0)
        worst[givers[:, None] == takers] = np.inf
        if not beats(worst.min(initial=np.inf), scores.max()):
            return None
        giver, taker = np.unravel_index(np.argmin(worst), worst.shape)
        places = np.arange(counts.size).reshape(counts.shape)
        return np.asarray(counts + (places == takers[taker]) - (places == givers[giver]))

    def _least(self, changes: Array, possible: Array) -> tuple[Array, Array]:
        """The most promising places, and each pupil's change there. Place −1 changes nothing."""
        changes, places = changes.reshape(len(changes), -1), np.flatnonzero(possible)
        places = places[np.argsort(self.weights @ changes[:, places], kind="stable")[:_MOVABLE]]
        if self.cost is None:
            return places, changes[:, places]
        return np.append(places, -1), np.c_[changes[:, places], np.zeros(len(changes))]
