"""Cases that mislead a gate or a model of one class against the rest, and the paper's headline."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.folds import arguments, folds, loss, print_table, task_losses
from benchmarks.published.experiments import LANDMINE, TOY_ONE, Experiment, draw
from tutelage import MetaGPClassifier
from tutelage.datasets import load_digit_pairs

SEEDS = 25  # as the paper has repeats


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
    train, test = draw(Experiment(LANDMINE, 8, (100,), None), 100, repeat, folder)
    model = MetaGPClassifier("task", reading="batch", random_state=0).fit(
        train.drop(columns="label"), train["label"]
    )
    risks, y = model.predict_proba(test.drop(columns="label"))[:, 1], test["label"].to_numpy()
    return np.mean(
        [roc_auc_score(y[own], risks[own]) for own in test.groupby("task").indices.values()]
    )


def toy_one_precision(folder, repeat: int) -> float:
    """Two opposed sources of 200 rows, and the average precision over the other four tasks."""
    train, test = draw(Experiment(TOY_ONE, 2, (200,), None), 200, repeat, folder)
    model = MetaGPClassifier("task", reading="batch", random_state=0)
    model.fit(train.drop(columns="label"), train["label"])
    risks, y = model.predict_proba(test.drop(columns="label"))[:, 1], test["label"].to_numpy()
    tasks = test.groupby("task").indices.values()
    return np.mean([average_precision_score(y[own], risks[own]) for own in tasks])


def digit_pairs(seed: int) -> tuple[float, float]:
    """One rule serves all tasks, and each sees a different part of it. Ours, and ours pooled."""
    losses = []
    for fold in folds(pd.concat(load_digit_pairs(), axis=1), seed):
        train, test = (X.drop(columns="task") for X in (fold.X, fold.X_test))
        ours = MetaGPClassifier("task", reading="batch", random_state=seed).fit(fold.X, fold.y)
        pooled = MetaGPClassifier(random_state=seed).fit(train, fold.y)
        both = task_losses(ours, fold.X_test, fold), task_losses(pooled, test, fold)
        losses.append(pd.concat(both, axis=1))
    return tuple(pd.concat(losses).mean())


def main() -> None:
    given = arguments(__doc__, ())
    seeds = range(given.seed, given.seed + SEEDS)
    results = {
        "One label a source: log loss": (np.mean([one_label_each(s) for s in seeds]), np.log(2)),
        "Thirty classes: log loss": np.mean([thirty_classes(s) for s in seeds], axis=0),
        "Digit pairs: log loss": np.mean([digit_pairs(s) for s in seeds], axis=0),
        "Toy I: average precision": (
            np.mean([toy_one_precision(given.data, r) for r in seeds]),
            0.972,
        ),
        "Landmine: AUC": (np.mean([landmine_auc(given.data, r) for r in seeds]), 0.756),
    }
    print_table(pd.DataFrame(results, ["Tutelage", "Reference"]).T)


if __name__ == "__main__":
    main()
