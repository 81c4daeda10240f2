"""Cases that mislead a gate or a model of one class against the rest, and the paper's headline."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.folds import arguments, loss, print_table
from benchmarks.published.experiments import HEADLINE, draw
from tutelage import MetaGPClassifier

SEEDS, REPEATS = 5, 25


def one_label_each(seed: int) -> float:
    """Ten sources of 60 like rows, each of one label. At a new one, log 2 is the best there is."""
    rng = np.random.default_rng(seed)

    def tasks(first, count):
        task = np.repeat(first + np.arange(count), 60)
        return pd.DataFrame(rng.normal(size=(len(task), 4))).assign(task=task), pd.Series(task % 2)

    return loss(MetaGPClassifier("task", random_state=seed).fit(*tasks(0, 10)), *tasks(10, 100))


def thirty_classes(seed: int) -> tuple[float, float]:
    """Normal classes in ten dimensions, for which multinomial logistic regression is right."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 1.6, (30, 10))

    def rows(first):
        y = pd.Series(rng.integers(30, size=3000))
        return pd.DataFrame(rng.normal(centres[y])).assign(task=first + np.arange(3000) % 10), y

    (X, y), (X_new, y_new) = rows(0), rows(10)
    ours = MetaGPClassifier("task", random_state=seed).fit(X, y)
    peer = LogisticRegression(max_iter=2000).fit(X.drop(columns="task"), y)
    return loss(ours, X_new, y_new), loss(peer, X_new.drop(columns="task"), y_new)


def landmine_auc(folder, repeat: int) -> float:
    """Eight source fields of 100 rows, and the mean AUC over the other fields."""
    train, test = draw(HEADLINE, max(HEADLINE.sizes), repeat, folder)
    model = MetaGPClassifier("task", random_state=0).fit(
        train.drop(columns="label"), train["label"]
    )
    risks, y = model.predict_proba(test.drop(columns="label"))[:, 1], test["label"].to_numpy()
    return np.mean(
        [roc_auc_score(y[own], risks[own]) for own in test.groupby("task").indices.values()]
    )


def main() -> None:
    given = arguments(__doc__, ())
    seeds = range(given.seed, given.seed + SEEDS)
    results = {
        "One label a source: log loss": (np.mean([one_label_each(s) for s in seeds]), np.log(2)),
        "Thirty classes: log loss": np.mean([thirty_classes(s) for s in seeds], axis=0),
        "Landmine: AUC": (np.mean([landmine_auc(given.data, r) for r in range(REPEATS)]), 0.756),
    }
    print_table(pd.DataFrame(results, ["Tutelage", "Reference"]).T)


if __name__ == "__main__":
    main()
