"""The ranked probability score of ordered classes, against pooled peers and the unordered model."""

from functools import partial

import numpy as np
import pandas as pd
from joblib import Memory
from lightgbm import LGBMClassifier
from statsmodels.miscmodels.ordinal_model import OrderedModel

from benchmarks.folds import (
    Fold,
    comparison,
    folds,
    geometric_mean,
    over_seeds,
    print_table,
    read_table,
)
from benchmarks.known_tasks import split
from benchmarks.peers import full_rank, preparation
from tutelage import MetaGPClassifier

SETS = ("stroke_grade", "crash_injury", "lectures")


def folds_of(data, name: str, seed: int, known: bool) -> list[Fold]:
    return [split(data, name, seed)] if known else list(folds(read_table(data, name), seed))


def rps(probabilities: np.ndarray, fold: Fold) -> float:
    reached = fold.y_test.to_numpy()[:, None] <= np.arange(probabilities.shape[1] - 1)
    return float(np.mean((np.cumsum(probabilities, axis=1)[:, :-1] - reached) ** 2))


def peer_scores(data, name: str, seed: int, known: bool) -> pd.Series:
    """At known tasks, LightGBM also gets the task as a column."""
    scores = []
    for fold in folds_of(data, name, seed, known):
        prepare = preparation()
        train = prepare.fit_transform(fold.X.drop(columns="task"))
        test = prepare.transform(fold.X_test.drop(columns="task"))
        design, new_design = full_rank(train, test)
        odds = OrderedModel(fold.y.to_numpy(), design, distr="logit")
        chances = odds.fit(method="lbfgs", maxiter=200, disp=False).predict(new_design)
        train, test = pd.DataFrame(train).add_prefix("x"), pd.DataFrame(test).add_prefix("x")
        if known:
            train["task"] = pd.Categorical(fold.X["task"])
            test["task"] = pd.Categorical(fold.X_test["task"], train["task"].cat.categories)
        trees = LGBMClassifier(
            n_estimators=150, learning_rate=0.03, num_leaves=8, n_jobs=1, verbose=-1
        )
        boosted = trees.fit(train, fold.y).predict_proba(test)
        scores.append({"proportional odds": rps(chances, fold), "LightGBM": rps(boosted, fold)})
    return pd.DataFrame(scores).mean()


def our_score(data, name: str, seed: int, known: bool, ordered: bool) -> float:
    model, scores = MetaGPClassifier("task", reading="batch", random_state=seed), []
    for fold in folds_of(data, name, seed, known):
        model.fit(fold.X, pd.Categorical(fold.y, ordered=ordered))
        scores.append(rps(model.predict_proba(fold.X_test), fold))
    return float(np.mean(scores))


def main() -> None:
    given = comparison(__doc__, SETS).parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_scores)

    def compare(name: str, known: bool, seed: int) -> pd.Series:
        case = given.data, name, seed, known
        ours, theirs = our_score(*case, ordered=True), peers(*case)
        theirs["unordered"] = our_score(*case, ordered=False)
        return pd.Series({"Tutelage": ours, **(ours / theirs).add_prefix("over ")})

    for known, title in ((False, "RPS at new tasks"), (True, "RPS at known tasks")):
        rows = {name: over_seeds(given, partial(compare, name, known)) for name in given.sets}
        results = pd.DataFrame(rows).T.rename_axis(title)
        results.loc["geometric mean"] = results.filter(like="over").apply(geometric_mean)
        print_table(results, digits=4)


if __name__ == "__main__":
    main()
