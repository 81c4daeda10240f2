"""Log loss on tasks never seen, against pooled peers."""

import pandas as pd

from benchmarks.business import RULES, business_table
from benchmarks.folds import (
    Fold,
    arguments,
    folds,
    geometric_mean,
    print_table,
    read_table,
    task_losses,
)
from benchmarks.peers import pooled_peers, preparation, with_task_centring
from tutelage import MetaGPClassifier

REAL = (
    *("landmine", "arrhythmia", "arrhythmia_fft", "heart", "defects", "contraception"),
    *("school", "vowel_deterding", "activity_wisdm"),
)


def peer_losses(fold: Fold) -> dict[str, pd.Series]:
    prepare = preparation()
    train = prepare.fit_transform(fold.X.drop(columns="task"))
    test = prepare.transform(fold.X_test.drop(columns="task"))
    centred = with_task_centring(train, fold.X["task"])
    centred_test = with_task_centring(test, fold.X_test["task"])
    losses = {}
    for name, peer in pooled_peers().items():
        losses[name] = task_losses(peer.fit(train, fold.y), test, fold)
        losses[f"centred {name}"] = task_losses(peer.fit(centred, fold.y), centred_test, fold)
    return losses


def compare(table: pd.DataFrame, seed: int) -> dict[str, float]:
    by_task = []
    for fold in folds(table, seed):
        model = MetaGPClassifier(task="task", random_state=seed).fit(fold.X, fold.y)
        ours = task_losses(model, fold.X_test, fold)
        by_task.append(pd.DataFrame({"Tutelage": ours, **peer_losses(fold)}))
    mean = pd.concat(by_task).mean()
    plain, centred = mean[list(pooled_peers())], mean.filter(like="centred")
    return {
        "Tutelage": mean["Tutelage"],
        **plain,
        "over best peer": mean["Tutelage"] / plain.min(),
        "best centred peer": centred.min(),
        "over best centred": mean["Tutelage"] / centred.min(),
    }


def report(tables: dict[str, pd.DataFrame], seed: int) -> None:
    results = pd.DataFrame({name: compare(table, seed) for name, table in tables.items()}).T
    results.loc["geometric mean"] = results.filter(like="over").apply(geometric_mean)
    print_table(results)


def main() -> None:
    given = arguments(__doc__, (*REAL, *RULES))
    real = {name: read_table(given.data, name) for name in given.sets if name not in RULES}
    generated = {name: business_table(name, given.seed) for name in given.sets if name in RULES}
    for tables in filter(None, (real, generated)):
        report(tables, given.seed)


if __name__ == "__main__":
    main()
