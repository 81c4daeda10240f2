"""A naive Bayes learner, and the best documents for it.

The labels are one problem of sharing counts, and each class's words are another. Their only link
is that a class with words needs a document to hold them.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array, issparse
from scipy.special import gammaln

from tutelage.teaching import checks
from tutelage.teaching.arrays import Array, blocks, earlier_totals, interleaved
from tutelage.teaching.learners import Marginal, Teachable
from tutelage.teaching.learners.categorical import dirichlet_marginal
from tutelage.teaching.problem import Problem, SolverResult, beats
from tutelage.teaching.solvers.counts import Allocation, Moves, dirichlet_gradient, dirichlet_loss
from tutelage.teaching.solvers.numerics import Goal, best_mixture, bisect

Target = tuple[Array, Array]
Documents = tuple[Any, Array]

# The documents of each class, and the count of each word in each class.
Counts = tuple[Array, Array]

_DOCUMENT_ROUNDS = 40
_STARTS = 3


class NaiveBayes(Teachable):
    """Dirichlet beliefs about a multinomial naive Bayes model.

    The target is (class probabilities, word probabilities of shape (classes, words)). Examples are
    (counts of shape (documents, words), class numbers); the counts may be a sparse matrix.

    Parameters
    ----------
    class_alpha : array of shape (classes,)
        The prior's count of documents in each class.
    word_alpha : array of shape (classes, words), or (words,) for every class
        Its count of each word in each class.

    Examples
    --------
    >>> from tutelage.teaching import NaiveBayes, teach
    >>> target = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]
    >>> counts, labels = teach(NaiveBayes([1, 1], [1, 1]), target, size=2, words=8).examples
    >>> counts.tolist(), labels.tolist()
    ([[4, 0], [0, 4]], [0, 1])
    """

    options = frozenset({"word_cost", "words"})
    parameters = ("class_alpha", "word_alpha")

    def __init__(self, class_alpha: ArrayLike, word_alpha: ArrayLike) -> None:
        self.class_alpha = checks.positives(class_alpha, "class_alpha", 1)
        words, classes = checks.positives(word_alpha, "word_alpha"), len(self.class_alpha)
        if words.shape[:-1] not in ((), (classes,)) or min(classes, *words.shape or [0]) < 2:
            raise ValueError(
                "There must be at least two classes and two words, and word_alpha must have shape "
                f"({classes}, words) or (words,), not {words.shape}."
            )
        if classes * words.shape[-1] > checks.MOST_NUMBERS:
            raise ValueError(f"Classes times words is past the limit of {checks.MOST_NUMBERS:,}.")
        self.word_alpha = np.ones((classes, 1)) * words

    def dimensions(self) -> dict[str, Any]:
        return {"the numbers of classes and words": self.word_alpha.shape}

    def check_target(self, target: Any) -> Target:
        classes, words = checks.pair(target, "target", "class probabilities, word probabilities")
        return (
            checks.probabilities(classes, "target class probabilities", self.class_alpha.shape),
            checks.probabilities(words, "target word probabilities", self.word_alpha.shape),
        )

    def check_examples(self, examples: Any, name: str) -> Documents:
        counts, labels = checks.pair(examples, name, "counts, labels")
        classes, words = self.word_alpha.shape
        if issparse(counts):
            counts = csr_array(counts, copy=True)
            counts.sum_duplicates()
            counts.data = checks.wholes(counts.data, f"{name} counts")
            if counts.shape[1] != words:
                raise ValueError(f"{name} counts must have {words} columns, not {counts.shape[1]}.")
        else:
            counts = checks.wholes(
                checks.rows(counts, f"{name} counts", (words,)), f"{name} counts"
            )
        return checks.aligned(counts, checks.wholes(labels, f"{name} labels", 1, classes), name)

    def absorb(self, examples: Documents, weights: Array) -> Self:
        counts, labels = examples
        by_class = weights[:, None] * (labels[:, None] == np.arange(len(self.class_alpha)))
        return self._with(
            class_alpha=self.class_alpha + by_class.sum(axis=0),
            word_alpha=self.word_alpha + (counts.T @ by_class).T,
        )

    def loss(self, target: Target) -> float:
        of_words = dirichlet_loss(self.word_alpha, target[1]).sum()
        return float(dirichlet_loss(self.class_alpha, target[0]) + of_words)

    def losses(self, target: Target, examples: Documents) -> Array:
        changes = self._changes(target, examples, earlier_totals)
        return np.asarray(self.loss(target) + np.cumsum(changes))

    def losses_if_added(self, target: Target, rows: Documents) -> Array:
        return self.loss(target) + self._changes(target, rows, lambda groups, amounts: 0)

    def loss_gradient(self, target: Target, rows: Documents) -> Array:
        counts, labels = rows
        of_words = counts @ dirichlet_gradient(self.word_alpha, target[1]).T
        by_class = of_words + dirichlet_gradient(self.class_alpha, target[0])
        return np.asarray(by_class[np.arange(len(labels)), labels])

    def log_predictive(self, examples: Documents) -> Array:
        # A document changes the loss by log p(document) − log p(document | target).
        ones = np.ones_like(self.class_alpha), np.ones_like(self.word_alpha)
        return self._changes(ones, examples, lambda groups, amounts: 0)

    def sample(
        self, target: Any, size: int, rng: np.random.Generator, words: int | None = None
    ) -> Documents:
        """Documents with `words` words in all, each of which falls in any of them."""
        if words is None:
            raise ValueError("Random documents need words, the number in all of them, or a pool.")
        require_documents(size, words, self.word_alpha.shape[1])
        classes, by_class = self.check_target(target)
        labels = rng.choice(len(classes), size, p=classes)
        lengths = np.bincount(rng.integers(max(size, 1), size=words), minlength=size)
        return rng.multinomial(lengths, by_class[labels]), labels

    def marginals(self, target: Target) -> list[Marginal]:
        return [
            dirichlet_marginal("class", self.class_alpha, target[0]),
            dirichlet_marginal("word", self.word_alpha, target[1]),
        ]

    def solve_for(self, problem: Problem, pupils: Sequence[Self], goal: Goal) -> SolverResult:
        priors = Priors(
            np.array([pupil.class_alpha for pupil in pupils]),
            np.array([pupil.word_alpha for pupil in pupils]),
            goal.weights,
        )
        return (documents_for_worst if goal.worst else best_documents)(problem, priors)

    def _changes(self, target: Target, examples: Documents, earlier: Any) -> Array:
        """What each document does to the loss; `earlier` counts what was seen before it."""
        cells, labels = coo_array(examples[0]), examples[1]
        ones, lengths = np.ones_like(labels), np.bincount(cells.row, cells.data, len(labels))
        places = np.ravel_multi_index((labels[cells.row], cells.col), self.word_alpha.shape)
        alpha = self.word_alpha.ravel()[places] + earlier(places, cells.data)
        of_cells = _log_rising(alpha, cells.data) - cells.data * np.log(target[1].ravel()[places])
        totals = self.word_alpha.sum(axis=1)[labels] + earlier(labels, lengths)
        of_words = np.bincount(cells.row, of_cells, len(labels)) - _log_rising(totals, lengths)
        share = self.class_alpha[labels] + earlier(labels, ones)
        share /= self.class_alpha.sum() + earlier(ones, ones)
        return np.asarray(of_words + np.log(share / target[0][labels]))


def _log_rising(start: Array, steps: Array) -> Array:
    return np.asarray(gammaln(start + steps) - gammaln(start))


class Priors(NamedTuple):
    """One learner's counts, or those of several pupils, along the first axis; and their weights."""

    class_alphas: Array
    word_alphas: Array
    weights: Array


def best_documents(problem: Problem, priors: Priors) -> SolverResult:
    """For the weighted mean of the pupils' losses."""
    _, target = problem.target
    vocabularies = [
        Allocation(priors.word_alphas[:, label], priors.weights, words)
        for label, words in enumerate(target)
    ]
    if problem.words is not None:
        return _with_a_word_budget(problem, priors, vocabularies, problem.words)
    if not problem.word_cost:
        raise ValueError(
            "With free words there is no best lesson, since longer documents cost nothing. "
            "Give a word_cost above 0, or the number of words in all."
        )
    # A class's first document brings the gain of all its words, so greedy stays exact.
    words, changes = zip(
        *(v.best(None, problem.word_cost, "words") for v in vocabularies), strict=True
    )
    classes = Allocation(
        priors.class_alphas, priors.weights, problem.target[0], bonus=-np.array(changes)
    )
    labels, _ = classes.best(problem.size, problem.cost)
    return SolverResult(distribute(labels, words, target.shape[1]), proved=True)


def require_documents(size: int | None, words: int, vocabulary: int) -> None:
    if words and size == 0:
        raise ValueError("Words need a document to hold them. Give a size above 0.")
    checks.require_room(size or 0, vocabulary, "documents")


def _with_a_word_budget(
    problem: Problem, priors: Priors, vocabularies: list[Allocation], budget: int
) -> SolverResult:
    """Solve labels and words apart. If a class then has words and no document, branch on it."""
    width = len(vocabularies[0].target)
    require_documents(problem.size, budget, width)
    checks.require_room(budget, len(vocabularies), "words")
    orders, curves = map(np.array, zip(*(v.first(budget) for v in vocabularies), strict=True))
    classes = np.arange(len(vocabularies))
    best, lesson = math.inf, None
    # A branch has classes that must have a document, classes that may have words, and a bound.
    branches = [(classes < 0, classes >= 0, -math.inf)]
    while branches and not (problem.out_of_time and lesson):
        required, allowed, inherited = branches.pop()
        labels, of_labels = _labels(problem, priors, required)
        shares, of_words, exact = _share_words(problem, curves, allowed)
        bound = of_labels + of_words if exact else inherited
        if not beats(bound, best):
            continue
        without_document = np.setdiff1d(np.flatnonzero(shares), labels)
        if not len(without_document):
            if of_labels + of_words < best:
                best, lesson = of_labels + of_words, (labels, shares)
            if not exact:
                branches.append((required, allowed, bound))
            continue
        first = classes == without_document[np.argmax(shares[without_document])]
        if allowed.sum() > 1:
            branches.append((required, allowed & ~first, bound))
        if problem.size is None or required.sum() < problem.size:
            branches.append((required | first, allowed, bound))
    assert lesson is not None
    words = [order[:length] for order, length in zip(orders, lesson[1], strict=True)]
    least = min([best, *(bound for _, _, bound in branches)])
    of_prior = priors.weights @ dirichlet_loss(priors.word_alphas, problem.target[1]).sum(axis=1)
    bound = least + float(of_prior) + problem.word_cost * budget
    return SolverResult(distribute(lesson[0], words, width), bound, proved=not branches)


def _labels(problem: Problem, priors: Priors, required: Array) -> tuple[Array, float]:
    """The best labels that include the required classes, and their loss plus cost."""
    alpha, target, given = priors.class_alphas + required, problem.target[0], required.sum()
    size = None if problem.size is None else problem.size - given
    more, change = Allocation(alpha, priors.weights, target).best(size, problem.cost)
    value = priors.weights @ dirichlet_loss(alpha, target) + problem.cost * given + change
    return np.append(np.flatnonzero(required), more), float(value)


def distribute(labels: Array, words: Sequence[Array], vocabulary: int) -> tuple[Array, Array]:
    """Spread each class's words evenly over its documents."""
    checks.require_room(len(labels), vocabulary, "documents")
    counts = np.zeros((len(labels), vocabulary), dtype=np.int64)
    for label in np.unique(labels):
        holders = np.resize(np.flatnonzero(labels == label), len(words[label]))
        np.add.at(counts, (holders, words[label]), 1)
    return counts, labels


def _share_words(problem: Problem, curves: Array, allowed: Array) -> tuple[Array, float, bool]:
    """Words for each class, their change in loss, and whether time allowed the best to be found.

    `curves[c, w]` is the change from w words of class c, and is not quite convex. Given the
    Lagrange multiplier of the budget, only shares near each class's own best can be in the optimum.
    Dynamic programming searches those.
    """
    budget, curves = curves.shape[1] - 1, curves[allowed]
    amounts, rows = np.arange(budget + 1), np.arange(len(curves))
    steepest = np.abs(np.diff(curves)).max(initial=0) + 1
    multiplier = bisect(
        lambda p: np.argmin(curves + p * amounts, axis=1).sum() <= budget, -steepest, steepest
    )
    regrets = curves + multiplier * amounts
    regrets -= regrets.min(axis=1, keepdims=True)
    found = np.argmin(regrets, axis=1)
    spare = budget - found.sum()
    found[np.argmin(regrets[rows, found + spare])] += spare
    near = regrets <= regrets[rows, found].sum()
    best = _knapsack(problem, curves, [np.flatnonzero(row) for row in near], budget)
    shares = np.zeros(len(allowed), dtype=np.intp)
    shares[allowed] = found if best is None else best
    return shares, float(curves[rows, shares[allowed]].sum()), best is not None


def _knapsack(problem: Problem, curves: Array, choices: list[Array], budget: int) -> Array | None:
    """One choice for each curve, summing to the budget, at the least total; None on timeout."""
    totals, least, steps = np.zeros(1, dtype=np.intp), np.zeros(1), []
    for place, (curve, shares) in enumerate(zip(curves, choices, strict=True)):
        later = choices[place + 1 :]
        low = max(totals[0] + shares[0], budget - sum(other[-1] for other in later))
        high = min(totals[-1] + shares[-1], budget - sum(other[0] for other in later))
        before, start = np.append(least, np.inf), totals[0]
        totals = np.arange(low, high + 1)
        least, taken = np.empty(len(totals)), np.empty_like(totals)
        for block in blocks(len(totals), len(shares)):
            if problem.out_of_time:
                return None
            rest = np.clip(totals[block, None] - shares - start, -1, len(before) - 1)
            values = before[rest] + curve[shares]
            least[block], taken[block] = values.min(axis=1), shares[values.argmin(axis=1)]
        steps.append((low, taken))
    best: list[int] = []
    for low, taken in reversed(steps):
        best.append(taken[budget - sum(best) - low])
    return np.array(best[::-1])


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
