"""Totals and deviance of amounts that are often zero, against Tweedie models."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, train_test_split

from benchmarks.folds import FOLDS, geometric_mean, over_seeds, print_table, read_table
from benchmarks.peers import preparation
from tutelage import MetaGPRegressor

AMOUNTS = ("motor_belgium", "motor_france", "medical_rand", "dogfish", "rain_amount")
POWER = 1.5


def amounts(data, name: str, seed: int, known: bool):
    """X, y, and each row's exposure and fold. Unless tasks are known, a fold holds whole ones."""
    table, rng = read_table(data, name), np.random.default_rng(seed)
    units = np.arange(len(table)) if known else pd.factorize(table["task"])[0]
    folds = rng.permutation(units.max() + 1)[units] % FOLDS
    exposures = table.get("exposure", pd.Series(1.0, table.index)).to_numpy()
    X = table.drop(columns=["label", "date"], errors="ignore")
    return X, table["label"].to_numpy(), exposures, folds


def glm(train, rates, exposures, test):
    model = TweedieRegressor(power=POWER, solver="newton-cholesky")
    search = GridSearchCV(model, {"alpha": [1e-3, 0.03, 1]}, cv=3)
    return search.fit(train, rates, sample_weight=exposures).predict(test)


def boosting(train, rates, exposures, test):
    """Stopped early on a fifth of the rows, and then grown again on all."""
    options = {"objective": "tweedie", "tweedie_variance_power": POWER, "learning_rate": 0.05}
    options |= {"num_leaves": 15, "min_data_in_leaf": 50, "num_threads": 1, "verbose": -1}

    def rows(positions):
        return lightgbm.Dataset(train[positions], rates[positions], weight=exposures[positions])

    every = np.arange(len(rates))
    grown, judged = map(rows, train_test_split(every, test_size=0.2, random_state=0))
    stop = [lightgbm.early_stopping(40, verbose=False)]
    rounds = lightgbm.train(options, grown, 1_000, [judged], callbacks=stop).best_iteration
    return lightgbm.train(options, rows(every), rounds).predict(test)


def peer_means(data, name: str, seed: int, known: bool) -> pd.DataFrame:
    X, y, exposures, folds = amounts(data, name, seed, known)
    X = X.drop(columns=["exposure"] + ["task"] * (not known), errors="ignore")
    means = pd.DataFrame(np.nan, X.index, ["GLM", "LightGBM"])
    for held in (folds == fold for fold in range(FOLDS)):
        prepare = preparation()
        train, test = prepare.fit_transform(X[~held]), prepare.transform(X[held])
        for key, peer in zip(means, (glm, boosting), strict=True):
            rates = peer(train, (y / exposures)[~held], exposures[~held], test)
            means.loc[held, key] = exposures[held] * rates
    return means


def our_means(data, name: str, seed: int, known: bool) -> np.ndarray:
    X, y, _, folds = amounts(data, name, seed, known)
    exposure = "exposure" if "exposure" in X else None
    model = MetaGPRegressor("task", exposure=exposure, reading="batch", random_state=seed)
    means = np.empty(len(y))
    for held in (folds == fold for fold in range(FOLDS)):
        means[held] = model.fit(X[~held], y[~held]).predict(X[held])
    return means


def worst_fifth(means: pd.Series, y: np.ndarray, by) -> float:
    """The largest error of a fifth's total, as a ratio of at least one."""
    fifths = pd.qcut(pd.Series(by).rank(method="first"), 5, labels=False)
    ratios = means.groupby(fifths).sum() / pd.Series(y).groupby(fifths).sum()
    return float(np.exp(np.abs(np.log(ratios)).max()))


def compare(given, name: str, seed: int, known: bool) -> pd.Series:
    _, y, exposures, _ = amounts(given.data, name, seed, known)
    peers = given.cache(peer_means)(given.data, name, seed, known)
    ours = pd.Series(our_means(given.data, name, seed, known))

    def deviance(means):
        rates = y / exposures, np.maximum(means / exposures, 1e-9)
        return mean_tweedie_deviance(*rates, sample_weight=exposures, power=POWER)

    figures = {
        "predicted over observed": ours.sum() / y.sum(),
        "deviance over best peer": deviance(ours) / peers.apply(deviance).min(),
        "worst fifth": worst_fifth(ours, y, ours),
        "best peer's": min(worst_fifth(means, y, means) for _, means in peers.items()),
    }
    if np.ptp(exposures):
        figures["by exposure"] = worst_fifth(ours, y, exposures)
        figures["best peer's, by exposure"] = peers.apply(worst_fifth, args=(y, exposures)).min()
    return pd.Series(figures)


def report(given) -> None:
    for known, title in ((False, "Amounts at new tasks"), (True, "Amounts at known tasks")):
        means = {
            name: over_seeds(given, partial(compare, given, name, known=known)) for name in AMOUNTS
        }
        results = pd.DataFrame(means.values(), list(means)).rename_axis(title)
        results.loc["geometric mean"] = results.filter(like="deviance").apply(geometric_mean)
        print_table(results)
