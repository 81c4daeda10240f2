"""Teach a spam filter to a fresh naive Bayes learner, against random real messages."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split

from benchmarks.folds import print_table, read_table
from tutelage.teaching import NaiveBayes, teach

WORDS = (100, 300, 1_000, 3_000, 10_000)
DRAWS = 20


def posterior_mean(learner: NaiveBayes) -> tuple[np.ndarray, np.ndarray]:
    classes, words = learner.class_alpha, learner.word_alpha
    return classes / classes.sum(), words / words.sum(axis=1, keepdims=True)


def scores(learner: NaiveBayes, counts, labels: np.ndarray) -> np.ndarray:
    """Accuracy and log loss."""
    classes, words = posterior_mean(learner)
    logs = log_softmax(counts @ np.log(words).T + np.log(classes), axis=1)
    return np.array(
        [np.mean(logs.argmax(axis=1) == labels), -logs[range(len(labels)), labels].mean()]
    )


def random_messages(counts, labels: np.ndarray, words: int, rng: np.random.Generator):
    """Whole messages until there are enough words; the last loses its spare words at random."""
    order = rng.permutation(len(labels))
    rows = order[: np.searchsorted(np.cumsum(np.ravel(counts[order].sum(axis=1))), words) + 1]
    shown = counts[rows].toarray()
    shown[-1] = rng.multivariate_hypergeometric(shown[-1], words - shown[:-1].sum())
    return shown, labels[rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds sms.csv.gz")
    parser.add_argument("--seed", type=int, default=0, help="for the split and the draws")
    given = parser.parse_args()
    messages = read_table(given.data, "sms").drop_duplicates("text")
    spam = (messages["label"] == "spam").to_numpy(int)
    texts, test_texts, labels, test_labels = train_test_split(
        messages["text"], spam, test_size=1 / 3, stratify=spam, random_state=given.seed
    )
    vectoriser = CountVectorizer()
    counts = vectoriser.fit_transform(texts)
    test = vectoriser.transform(test_texts), test_labels
    fresh = NaiveBayes([1, 1], np.ones(counts.shape[1]))
    full = fresh.update((counts, labels))
    rng, rows = np.random.default_rng(given.seed), {}
    for words in WORDS:
        draws = [random_messages(counts, labels, words, rng) for _ in range(DRAWS)]
        random = np.array([scores(fresh.update(draw), *test) for draw in draws])
        size = round(np.mean([len(draw[1]) for draw in draws]))
        lesson = teach(fresh, posterior_mean(full), size=size, words=words)
        taught, mean, spread = scores(lesson.posterior, *test), random.mean(0), random.std(0)
        rows[f"{words:,}"] = {
            "documents": size,
            "taught accuracy": taught[0],
            "random accuracy": f"{mean[0]:.3f} ± {spread[0]:.3f}",
            "taught log loss": taught[1],
            "random log loss": f"{mean[1]:.3f} ± {spread[1]:.3f}",
            "proved": lesson.optimal,
        }
    print_table(pd.DataFrame(rows).T.rename_axis("words"))
    accuracy, loss = scores(full, *test)
    print(
        f"The target, from {len(labels):,} messages of {counts.sum():,} words "
        f"({counts.shape[1]:,} distinct), has accuracy {accuracy:.3f} and log loss {loss:.3f} on "
        f"{len(test_labels):,} held out. Calling everything ham has accuracy "
        f"{1 - test_labels.mean():.3f}."
    )


if __name__ == "__main__":
    main()
