"""New tasks in known parents and in new ones, against models with nested intercepts."""

from functools import partial

import gpboost
import numpy as np
import pandas as pd
from joblib import Memory
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import integrated_brier_score
from sksurv.util import Surv

from benchmarks.folds import (
    FOLDS,
    comparison,
    geometric_mean,
    over_seeds,
    print_table,
    read_table,
)
from benchmarks.peers import full_rank, preparation
from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival

# Each table's parent column, and its kind of outcome.
SETS = {
    "stroke_hospital": ("COUNTRY", "class"),
    "radon": ("state", "number"),
    "prenatal": ("parent", "class"),
    "lectures": ("parent", "ordered"),
    "tcga_cancers": ("parent", "time"),
}
LEVELS = ["parent", "task"]
MOST_ROWS, SIMULATIONS = 12_000, 10
TIMES = np.linspace(90, 1_825, 20)


def problem(data, name: str, seed: int, held: str):
    """X, y and the folds, each of which holds whole groups of the level `held`."""
    table = read_table(data, name).rename(columns={SETS[name][0]: "parent"})
    table = table.sample(min(len(table), MOST_ROWS), random_state=seed, ignore_index=True)
    groups = table.groupby(LEVELS[: LEVELS.index(held) + 1]).ngroup()
    folds = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % FOLDS
    y = table[["time", "event"]] if "time" in table else table["label"]
    X = table.drop(columns=["label", "time", "event"], errors="ignore")
    return X, y, [folds == fold for fold in range(FOLDS)]


def loss(kind: str, y, predictions: np.ndarray) -> float:
    """Log loss, root mean squared error, ranked probability score or integrated Brier score."""
    if kind == "time":
        outcomes = Surv.from_arrays(y["event"] > 0, y["time"])
        return integrated_brier_score(outcomes, outcomes, 1 - predictions, TIMES)
    labels = y.to_numpy()[:, None]
    if kind == "number":
        return np.sqrt(np.mean((predictions[:, :1] - labels) ** 2))
    above = labels > np.arange(predictions.shape[1])
    if kind == "ordered":
        return np.mean((predictions - above) ** 2)
    return -np.mean(np.log(np.where(above, predictions, 1 - predictions)))


def mixed_model(X, y, X_new, likelihood: str) -> np.ndarray:
    prepare = preparation()
    features = prepare.fit_transform(X.drop(columns=LEVELS))
    train, test = full_rank(features, prepare.transform(X_new.drop(columns=LEVELS)))
    train, test = (np.c_[np.ones(len(rows)), rows] for rows in (train, test))
    groups, new_groups = (
        np.c_[rows["parent"], rows["parent"] + "/" + rows["task"]].astype(str)
        for rows in (X, X_new)
    )
    model = gpboost.GPModel(group_data=groups, likelihood=likelihood, num_parallel_threads=1)
    model.fit(y=y.to_numpy(float), X=train)
    return model.predict(group_data_pred=new_groups, X_pred=test)["mu"]


def cox(X, y, X_new) -> np.ndarray:
    """With the parent as a column where it is known. A new one would get the average log hazard."""
    unused = ["task"] if X_new["parent"].isin(X["parent"]).mean() > 0.5 else LEVELS
    prepare = preparation()
    train = prepare.fit_transform(X.drop(columns=unused))
    model = CoxPHSurvivalAnalysis(alpha=1.0, ties="efron")
    model.fit(train, Surv.from_arrays(y["event"] > 0, y["time"]))
    test = prepare.transform(X_new.drop(columns=unused))
    spared = model.predict_survival_function(test, return_array=True)
    return 1 - spared[:, np.searchsorted(model.unique_times_, TIMES, "right") - 1]


def peer(kind: str, X, y, X_new) -> np.ndarray:
    """GPBoost has no ordered outcome, so it gets a model for each cut."""
    if kind == "time":
        return cox(X, y, X_new)
    if kind == "number":
        return mixed_model(X, y, X_new, "gaussian")[:, None]
    cuts = [mixed_model(X, y > cut, X_new, "bernoulli_logit") for cut in range(y.max())]
    return np.transpose(cuts)


def ours(kind: str, X, y, X_new, seed: int) -> np.ndarray:
    """For a number, the mean is followed by the ends of its 90% interval."""
    estimator = {"time": MetaGPSurvival, "number": MetaGPRegressor}.get(kind, MetaGPClassifier)
    model = estimator(LEVELS, random_state=seed)
    model.fit(X, pd.Categorical(y, ordered=True) if kind == "ordered" else y)
    if kind == "time":
        return model.predict_risk(X_new, times=TIMES)
    if kind == "number":
        return np.c_[model.predict(X_new), model.predict_interval(X_new)]
    return 1 - model.predict_proba(X_new).cumsum(axis=1)[:, :-1]


def held_out(predict, X, y, folds) -> np.ndarray:
    parts = [pd.DataFrame(predict(X[~new], y[~new], X[new]), X.index[new]) for new in folds]
    return pd.concat(parts).sort_index().to_numpy()


def peer_loss(data, name: str, seed: int, held: str) -> float:
    (X, y, folds), kind = problem(data, name, seed, held), SETS[name][1]
    return loss(kind, y, held_out(lambda *given: peer(kind, *given), X, y, folds))


def measure(data, name: str, seed: int, held: str, theirs: float) -> pd.Series:
    (X, y, folds), kind = problem(data, name, seed, held), SETS[name][1]
    found = held_out(lambda *given: ours(kind, *given, seed), X, y, folds)
    figures = {"Tutelage": loss(kind, y, found), "peer": theirs}
    figures["over peer"] = figures["Tutelage"] / theirs
    if kind == "number":
        figures["coverage"] = y.between(found[:, 1], found[:, 2]).mean()
    return pd.Series(figures)


def risk_coverage(seed: int) -> pd.Series:
    """Of true risks by 90% intervals, at new hospitals in known countries and in new ones."""
    rng, hospital = np.random.default_rng(seed), np.arange(360).repeat(30)
    X = pd.DataFrame({"parent": hospital // 6, "task": hospital, "x": rng.normal(size=10_800)})
    levels = rng.normal(0, 0.8, 60)[X["parent"]] + rng.normal(0, 0.4, 360)[hospital]
    risks = 1 / (1 + np.exp(1 - X["x"] - levels))
    held = {"task": (X["parent"] < 30) & (hospital % 3 == 0), "parent": X["parent"] >= 30}
    seen, y = ~(held["task"] | held["parent"]), rng.random(len(X)) < risks
    model = MetaGPClassifier(LEVELS, random_state=seed).fit(X[seen], y[seen])
    covered = risks.between(*model.predict_proba_interval(X)[:, 1].T)
    return pd.Series({level: covered[rows].mean() for level, rows in held.items()})


def main() -> None:
    given = comparison(__doc__, tuple(SETS)).parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_loss)

    def compare(name: str, held: str, seed: int) -> pd.Series:
        case = given.data, name, seed, held
        return measure(*case, peers(*case))

    simulated = sum(map(risk_coverage, range(SIMULATIONS))) / SIMULATIONS
    for held, title in (("task", "In known parents"), ("parent", "In new parents")):
        rows = {name: over_seeds(given, partial(compare, name, held)) for name in given.sets}
        rows["simulated risks"] = pd.Series({"coverage": simulated[held]})
        results = pd.DataFrame(rows.values(), list(rows)).rename_axis(title)
        results.loc["geometric mean", "over peer"] = geometric_mean(results["over peer"].dropna())
        print_table(results)


if __name__ == "__main__":
    main()
