from itertools import product

import numpy as np
import pytest
from scipy import stats

from tutelage import teaching as t


def compositions(total, parts):
    return (s for s in product(range(total + 1), repeat=parts) if sum(s) == total)


def naive_bayes_tables(case, most):
    """The least loss of each class's words by their number, and the loss of each set of labels."""
    learner, (classes, words) = case.learner, case.target
    of_words = [
        [
            min(-stats.dirichlet.logpdf(target, alpha + s) for s in compositions(w, 2))
            for w in range(most + 1)
        ]
        for alpha, target in zip(learner.word_alpha, words, strict=True)
    ]
    labels = (s for n in range(7) for s in compositions(n, 3))
    return of_words, {s: -stats.dirichlet.logpdf(classes, learner.class_alpha + s) for s in labels}


@pytest.mark.parametrize("seed", range(4))
def test_documents_equal_brute_force(make, seed):
    case = make("naive_bayes", seed)
    of_words, of_labels = naive_bayes_tables(case, 12)
    lessons = np.array(
        [
            (sum(s), sum(w), loss + sum(of_words[c][w[c]] for c in range(3)))
            for s, loss in of_labels.items()
            for w in product(*(range(13 if documents else 1) for documents in s))
        ]
    )
    sizes, lengths, losses = lessons.T
    for options in [
        {"cost": 0.9, "word_cost": 0.3},
        {"size": 1, "word_cost": 0.3},
        {"size": 1, "words": 9},
        {"size": 2, "words": 12},
        {"size": 5, "words": 4},
        {"size": 2, "words": 0},
        {"cost": 0.9, "words": 7},
    ]:
        allowed = (sizes == options.get("size", sizes)) & (lengths == options.get("words", lengths))
        scores = losses + options.get("cost", 0) * sizes + options.get("word_cost", 0) * lengths
        lesson = t.teach(case.learner, case.target, **options)
        assert lesson.impedance == pytest.approx(scores[allowed].min())
        assert lesson.examples[0].sum() == options.get("words", lesson.examples[0].sum())
        assert lesson.optimal
