"""The best documents for the worst of several naive Bayes learners.

Lessons that are exact for weighted means of the pupils give a bound, and start a local search.
"""

import numpy as np

from tutelage.teaching.arrays import Array, interleaved
from tutelage.teaching.problem import Problem, SolverResult
from tutelage.teaching.solvers.classes.moves import Moves
from tutelage.teaching.solvers.classes.weighted_means import best_mixture
from tutelage.teaching.solvers.conjugate.category_counts import dirichlet_loss
from tutelage.teaching.solvers.conjugate.documents import Priors, best_documents, distribute

# The documents of each class, and the count of each word in each class.
Counts = tuple[Array, Array]

_ROUNDS = 40
_STARTS = 3


def best_for_worst(problem: Problem, priors: Priors) -> SolverResult:
    def solve(weights: Array) -> tuple[Counts, Array, float]:
        found = best_documents(problem, priors._replace(weights=weights))
        words, labels = found.examples
        members = labels == np.arange(priors.class_alphas.shape[1])[:, None]
        counts = members.sum(axis=1), members @ words
        each = _impedances(problem, priors, counts)
        return counts, each, float(weights @ each) if found.proved else found.bound

    def worst(counts: Counts) -> float:
        return float(_impedances(problem, priors, counts).max())

    mixture = best_mixture(problem, solve, priors.weights, _ROUNDS)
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
