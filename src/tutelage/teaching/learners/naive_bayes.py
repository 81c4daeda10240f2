"""A text classifier: the probabilities of classes, and of words within each."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array, csr_array, issparse
from scipy.special import gammaln

from tutelage.teaching import capacity, checks
from tutelage.teaching.arrays import Array, earlier_totals
from tutelage.teaching.learners.base import Marginal, Teachable
from tutelage.teaching.learners.categorical import dirichlet_marginal
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.counts import dirichlet_gradient, dirichlet_loss
from tutelage.teaching.solvers.documents import Priors, best_documents, require_documents

Target = tuple[Array, Array]
Documents = tuple[Any, Array]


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

    Attributes
    ----------
    class_alpha : ndarray of shape (classes,)
    word_alpha : ndarray of shape (classes, words)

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
            dirichlet_marginal("class", self.class_alpha, target[0]),
            dirichlet_marginal("word", self.word_alpha, target[1]),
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
