"""Dates, codes and gaps: against LightGBM, against GPBoost, and what other tables pay for them."""

from functools import partial
from time import process_time

import gpboost
import lightgbm
import numpy as np
import pandas as pd
from joblib import Memory
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from benchmarks.folds import comparison, over_seeds, print_table, read_table
from tutelage import MetaGPClassifier, MetaGPRegressor
from tutelage.preprocessing.gaps import Gaps

DATED = {"flights": False, "rain_amount": False, "stroke_dated": True}  # whether of two classes
ORIGINS, AHEAD = (0.6, 0.8), 0.2  # as shares of the rows, in the order of their dates
# Codes, training rows, whether of two classes, and whether the codes' sizes follow Zipf's law.
CODED = (
    (300, 6_000, False, False),
    (300, 6_000, True, False),
    (300, 6_000, False, True),
    (10_000, 150_000, False, False),
    (10_000, 150_000, True, False),
    (10_000, 150_000, False, True),
    (10_000, 50_000, False, False),
)
TASKS, NEW_TASKS, TEST_ROWS = 30, 10, 20_000
PLAIN = {"contraception": True, "landmine": True, "sleepstudy": False, "crime": False}


def fitted(X, y, has_classes: bool, seed: int):
    """The model, and the seconds that its fit took."""
    start = process_time()
    estimator = MetaGPClassifier if has_classes else MetaGPRegressor
    return estimator("task", random_state=seed).fit(X, y), process_time() - start


def our_error(model, X, y, has_classes: bool) -> float:
    return error(y, model.predict_proba(X)[:, 1] if has_classes else model.predict(X), has_classes)


def error(y, predictions, has_classes: bool) -> float:
    return float((log_loss if has_classes else root_mean_squared_error)(y, predictions))


def forward_split(data, name: str, origin: float):
    table = read_table(data, name).astype({"date": "datetime64[s]"})
    start, stop = table["date"].quantile([origin, origin + AHEAD], interpolation="lower")
    parts = table[table["date"] <= start], table[table["date"].between(start, stop, "right")]
    return [part for rows in parts for part in (rows.drop(columns="label"), rows["label"])]


def boosting_error(data, name: str, origin: float) -> float:
    """With the task and the calendar; stopped early on a fifth of the rows, then grown on all."""
    X, y, X_test, y_test = forward_split(data, name, origin)
    both = pd.concat([X, X_test])
    calendar = both.pop("date").dt
    for part in ("year", "month", "day", "day_of_week", "day_of_year"):
        both[f"date_{part}"] = getattr(calendar, part)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    train, test = both[: len(y)], both[len(y) :]
    options = {"objective": "binary" if DATED[name] else "regression", "learning_rate": 0.03}
    options |= {"num_leaves": 15, "num_threads": 1, "verbose": -1}
    errors = []
    # The fifth is drawn at random, or is the latest. The better of the two counts.
    for shuffle in (True, False):
        order = np.argsort(X["date"].to_numpy(), kind="stable")
        seen, held = train_test_split(order, test_size=0.2, shuffle=shuffle, random_state=0)
        stopped = lightgbm.train(
            options,
            lightgbm.Dataset(train.iloc[seen], y.iloc[seen]),
            2_000,
            valid_sets=[lightgbm.Dataset(train.iloc[held], y.iloc[held])],
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
        )
        grown = lightgbm.train(options, lightgbm.Dataset(train, y), stopped.best_iteration)
        errors.append(error(y_test, grown.predict(test), DATED[name]))
    return min(errors)


def forward(data, seed: int, cache: Memory) -> pd.DataFrame:
    results = {}
    for name, has_classes in DATED.items():
        for origin in ORIGINS:
            X, y, *test = forward_split(data, name, origin)
            ours = our_error(fitted(X, y, has_classes, seed)[0], *test, has_classes)
            theirs = cache.cache(boosting_error)(data, name, origin)
            results[f"{name}, from {origin:.0%}"] = ours, theirs, ours / theirs
    return pd.DataFrame(results, ["Tutelage", "LightGBM", "ratio"]).T


def coded_split(codes: int, rows: int, has_classes: bool, is_skewed: bool, seed: int):
    """A linear model with crossed intercepts, which is GPBoost's own. The test tasks are new."""
    rng, size = np.random.default_rng(seed), rows + TEST_ROWS
    chances = 1 / np.arange(1, codes + 1) if is_skewed else np.ones(codes)
    code = rng.choice(codes, size, p=chances / chances.sum())
    task = np.append(
        rng.integers(TASKS, size=rows), TASKS + rng.integers(NEW_TASKS, size=TEST_ROWS)
    )
    X = pd.DataFrame(rng.normal(size=(size, 4)), columns=list("abcd"))
    latent = X.to_numpy() @ [1.0, -0.5, 0.3, 0.0] + rng.normal(size=codes)[code]
    latent += rng.normal(0, 0.3, TASKS + NEW_TASKS)[task]
    y = 1 * (rng.random(size) < expit(latent)) if has_classes else rng.normal(latent)
    X = X.assign(task=task, code=[f"c{k}" for k in code])
    return X[:rows], y[:rows], X[rows:], y[rows:]


def crossed_error(*case) -> float:
    (X, y, X_test, y_test), has_classes = coded_split(*case), case[2]
    (groups, linear), (new_groups, new_linear) = (
        (rows[["task", "code"]].to_numpy(str), rows[list("abcd")].assign(one=1.0).to_numpy())
        for rows in (X, X_test)
    )
    likelihood = "bernoulli_logit" if has_classes else "gaussian"
    model = gpboost.GPModel(group_data=groups, likelihood=likelihood, num_parallel_threads=1)
    model.fit(y=y.astype(float), X=linear)
    found = model.predict(group_data_pred=new_groups, X_pred=new_linear)["mu"]
    return error(y_test, found, has_classes)


def coded(cases, seed: int, cache: Memory) -> pd.DataFrame:
    results = {}
    for case in cases:
        codes, rows, has_classes, is_skewed = case
        X, y, *test = coded_split(*case, seed)
        model, seconds = fitted(X, y, has_classes, seed)
        ours, theirs = our_error(model, *test, has_classes), cache.cache(crossed_error)(*case, seed)
        without = fitted(X.drop(columns="code"), y, has_classes, seed)[1]
        name = f"{codes:,} {'skewed' if is_skewed else 'even'} codes, {rows:,} rows, "
        name += "classes" if has_classes else "numbers"
        results[name] = ours, theirs, ours / theirs, seconds / without
    return pd.DataFrame(results, ["Tutelage", "GPBoost", "ratio", "time over that without"]).T


def plain(data, seed: int) -> pd.DataFrame:
    """A table with no codes or dates takes one more step, which no complete row's answer uses."""
    results = {}
    for name, has_classes in PLAIN.items():
        X = read_table(data, name)
        model, seconds = fitted(X, y := X.pop("label"), has_classes, seed)
        training, start = model._read(X, y, None), process_time()
        Gaps.learn(training)
        results[name] = seconds, (process_time() - start) / seconds
    return pd.DataFrame(results, ["seconds to fit", "share spent on gaps"]).T


def main() -> None:
    given = comparison(__doc__, ("forward", "coded", "plain")).parse_args()
    cache = Memory(given.cache, verbose=0)
    if "forward" in given.sets:
        print_table(over_seeds(given, partial(forward, given.data, cache=cache)))
    if "coded" in given.sets:
        print_table(over_seeds(given, partial(coded, CODED, cache=cache)))
    if "plain" in given.sets:
        print_table(over_seeds(given, partial(plain, given.data)))


if __name__ == "__main__":
    main()
