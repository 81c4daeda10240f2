"""Log loss on tasks never seen, against pooled peers."""

from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.business import NARROW, WIDE, table_of
from benchmarks.folds import (
    Fold,
    comparison,
    folds,
    geometric_mean,
    over_seeds,
    print_table,
    row_losses,
)
from benchmarks.peers import peer_probabilities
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


def by_task(probabilities: np.ndarray, fold: Fold) -> pd.Series:
    losses = row_losses(probabilities, np.unique(fold.y), fold.y_test)
    return losses.groupby(fold.X_test["task"]).mean()


def compare(table: pd.DataFrame, seed: int, peers: list[dict[str, np.ndarray]]) -> pd.Series:
    losses = []
    for fold, theirs in zip(folds(table, seed), peers, strict=True):
        model = MetaGPClassifier(task="task", random_state=seed).fit(fold.X, fold.y)
        methods = {
            "Once read": model.adapt(fold.X_test).predict_proba(fold.X_test),
            "Each row alone": model.predict_proba(fold.X_test.assign(task=None)),
            **theirs,
        }
        losses.append(pd.DataFrame({key: by_task(value, fold) for key, value in methods.items()}))
    mean = pd.concat(losses).mean()
    best = mean.iloc[2:].min()
    mean["read, over best peer"], mean["alone, over best peer"] = mean.iloc[:2] / best
    return mean


def main() -> None:
    options = comparison(__doc__, (*ORDINARY, *REAL, *WIDE))
    options.add_argument("--centred", action="store_true", help="give the peers context too")
    given = options.parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_probabilities)

    def measure(name: str, seed: int) -> pd.Series:
        theirs = peers(given.data, name, seed, given.centred)
        return compare(table_of(given.data, name, seed), seed, theirs)

    for group in GROUPS:
        if names := [name for name in group if name in given.sets]:
            means = {name: over_seeds(given, partial(measure, name)) for name in names}
            results = pd.DataFrame(means).T
            results.loc["geometric mean"] = results.filter(like="over").apply(geometric_mean)
            print_table(results)


if __name__ == "__main__":
    main()
