"""Dirichlet beliefs: about the probabilities of categories, or of a text's class and words."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse import coo_array, csr_array, issparse
from scipy.special import gammaln

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, earlier_totals
from tutelage.teaching.domain import Domain
from tutelage.teaching.learners.base import Marginal, Teachable
from tutelage.teaching.learners.conjugate import Conjugate
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.allocation import dirichlet_gradient, dirichlet_loss, real_counts
from tutelage.teaching.solvers.counts import best_counts
from tutelage.teaching.solvers.documents import Priors, best_documents, require_documents
from tutelage.teaching.solvers.goal import ONE_LEARNER
from tutelage.teaching.solvers.masses import dirichlet_box_loss
from tutelage.teaching.solvers.within import fewest_counts

Target = tuple[Array, Array]
Documents = tuple[Any, Array]


class DirichletCategorical(Conjugate):
    """A Dirichlet(alpha) belief about K probabilities, the target.

    Examples are category numbers, from 0 to K − 1. Their statistics s are the K counts.
    `within` limits the largest error in any category.

    Parameters
    ----------
    alpha : array of shape (K,)
        The prior's count of each category, above 0.

    Examples
    --------
    >>> from tutelage.teaching import DirichletCategorical, teach
    >>> teach(DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6], size=4).examples
    array([2, 2, 2, 2])
    """

    options = Conjugate.options | {"within"}
    parameters = stackable = ("alpha",)

    def __init__(self, alpha: ArrayLike) -> None:
        self.alpha = checks.positives(alpha, "alpha", 1)
        if len(self.alpha) < 2:
            raise ValueError("alpha must have a number for each of at least two categories.")
        self.domain = Domain(0, len(self.alpha) - 1, integer=True)

    @property
    def n_statistics(self) -> int:
        return len(self.alpha)

    def dimensions(self) -> dict[str, Any]:
        return {"the number of categories": len(self.alpha)}

    def check_target(self, target: Any) -> Array:
        return checks.probabilities(target, "target", self.alpha.shape)

    def statistics(self, examples: Array) -> Array:
        return np.asarray(examples[:, None] == np.arange(len(self.alpha)))

    def total(self, examples: Array, weights: Array | None = None) -> Array:
        return np.bincount(examples, weights, len(self.alpha)).astype(float)

    def after(self, n: float, s: Array) -> Self:
        return self._with(alpha=self.alpha + s)

    def loss_at(self, target: Array, n: Array, s: Array) -> Array:
        return dirichlet_loss(self.alpha + s, target)

    def losses(self, target: Array, examples: Array) -> Array:
        seen = self.alpha[examples] + earlier_totals(examples, np.ones_like(examples))
        steps = np.log(seen / target[examples] / (self.alpha.sum() + np.arange(len(examples))))
        return np.asarray(self.loss(target) + np.cumsum(steps))

    def losses_if_added(self, target: Array, rows: Array) -> Array:
        return np.asarray(self.loss(target) + np.log(self.alpha / target / self.alpha.sum())[rows])

    def loss_gradient(self, target: Array, rows: Array) -> Array:
        return dirichlet_gradient(self.alpha, target)[rows]

    def loss_within(self, target: Array, within: float) -> float:
        return float(dirichlet_box_loss(self.alpha, target, within))

    def log_predictive(self, examples: Array) -> Array:
        return np.asarray(np.log(self.alpha / self.alpha.sum())[examples])

    def sample(self, target: ArrayLike, size: int, rng: np.random.Generator) -> Array:
        return rng.choice(len(self.alpha), size, p=np.asarray(target))

    def marginals(self, target: Array) -> list[Marginal]:
        return [_marginal("probability", self.alpha, target)]

    def solve(self, problem: Problem) -> SolverResult:
        return self.choose(problem) if problem.effort is None else super().solve(problem)

    def choose(self, problem: Problem) -> SolverResult:
        return best_counts(problem, self.alpha[None], problem.target, ONE_LEARNER)

    def fewest(self, problem: Problem) -> SolverResult:
        return fewest_counts(problem, self.alpha[None], ONE_LEARNER)

    def relax(self, problem: Problem, n: float) -> tuple[Array, float]:
        s = real_counts(self.alpha, problem.target, n)
        return s, self.loss_after(problem.target, n, s)

    def unpack(self, problem: Problem, n: int, s: Array) -> Array:
        """Round the counts so that they sum to n, by their largest remainders."""
        counts = np.floor(s).astype(np.int64)
        counts[np.argsort(counts - s, kind="stable")[: n - counts.sum()]] += 1
        return problem.rng().permutation(np.repeat(np.arange(len(s)), counts))


def _marginal(name: str, alpha: Array, target: Array) -> Marginal:
    """Each probability of a Dirichlet, along the last axis, has a Beta distribution."""
    return Marginal(name, target, stats.beta(alpha, alpha.sum(axis=-1, keepdims=True) - alpha))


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
        if classes * words.shape[-1] > capacity.NUMBERS:
            raise ValueError(f"Classes times words is past the limit of {capacity.NUMBERS:,}.")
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
            _marginal("class", self.class_alpha, target[0]),
            _marginal("word", self.word_alpha, target[1]),
        ]

    def solve(self, problem: Problem) -> SolverResult:
        priors = Priors(self.class_alpha[None], self.word_alpha[None], np.ones(1))
        return best_documents(problem, priors)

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
