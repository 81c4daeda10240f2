"""Log loss on tasks never seen, against pooled peers."""

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.business import NARROW, RULES, WIDE, business_table
from benchmarks.folds import (
    Fold,
    folds,
    geometric_mean,
    parser,
    print_table,
    read_table,
    row_losses,
)
from benchmarks.peers import pooled_peers, preparation, with_task_centring
from tutelage import MetaGPClassifier

REAL = (
    *("landmine", "arrhythmia", "arrhythmia_fft", "heart", "defects", "contraception"),
    *("school", "vowel_deterding", "activity_wisdm"),
)
ORDINARY = (
    *("stroke_country", "stroke_hospital", "rain_australia", "bank_marketing", "immunisation"),
    *("indo_rct", "king_county_cut", "bikeshare_cut", "wages_cut"),
)
GROUPS = ORDINARY, REAL, tuple(WIDE), tuple(NARROW)


def table_of(data, name: str, seed: int) -> pd.DataFrame:
    return business_table(name, seed) if name in RULES else read_table(data, name)


def peer_probabilities(data, name: str, seed: int, centred: bool) -> list[dict[str, np.ndarray]]:
    """For each fold, by peer. With `centred`, they also see each row relative to its task."""
    results = []
    for fold in folds(table_of(data, name, seed), seed):
        prepare = preparation()
        train = prepare.fit_transform(fold.X.drop(columns="task"))
        test = prepare.transform(fold.X_test.drop(columns="task"))
        if centred:
            train = with_task_centring(train, fold.X["task"])
            test = with_task_centring(test, fold.X_test["task"])
        peers = pooled_peers().items()
        results.append({key: peer.fit(train, fold.y).predict_proba(test) for key, peer in peers})
    return results


def by_task(probabilities: np.ndarray, fold: Fold) -> pd.Series:
    losses = row_losses(probabilities, np.unique(fold.y), fold.y_test)
    return losses.groupby(fold.X_test["task"]).mean()


def compare(table: pd.DataFrame, seed: int, peers: list[dict[str, np.ndarray]]) -> pd.Series:
    losses = []
    for fold, theirs in zip(folds(table, seed), peers, strict=True):
        model = MetaGPClassifier(task="task", random_state=seed).fit(fold.X, fold.y)
        methods = {"Tutelage": model.predict_proba(fold.X_test), **theirs}
        losses.append(pd.DataFrame({key: by_task(value, fold) for key, value in methods.items()}))
    mean = pd.concat(losses).mean()
    mean["over best peer"] = mean["Tutelage"] / mean.drop("Tutelage").min()
    return mean


def main() -> None:
    options = parser(__doc__, (*ORDINARY, *REAL, *RULES))
    options.add_argument("--seeds", type=int, default=2, help="how many to average, from --seed")
    options.add_argument("--centred", action="store_true", help="give the peers context too")
    options.add_argument("--cache", help="a folder that keeps the peers' predictions")
    given = options.parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_probabilities)

    def measure(name: str, seed: int) -> pd.Series:
        theirs = peers(given.data, name, seed, given.centred)
        return compare(table_of(given.data, name, seed), seed, theirs)

    seeds = range(given.seed, given.seed + given.seeds)
    for group in GROUPS:
        if names := [name for name in group if name in given.sets]:
            means = {name: sum(measure(name, s) for s in seeds) / len(seeds) for name in names}
            results = pd.DataFrame(means).T
            results.loc["geometric mean"] = results.filter(like="over").apply(geometric_mean)
            print_table(results)


if __name__ == "__main__":
    main()
