"""New rows of tasks that were seen in `fit`, against a mixed model and LightGBM with the task."""

from functools import partial

import gpboost
import lightgbm
import numpy as np
import pandas as pd
from joblib import Memory
from sklearn.model_selection import train_test_split

from benchmarks.folds import (
    TRAINING_ROWS,
    Fold,
    comparison,
    geometric_mean,
    over_seeds,
    print_table,
    read_table,
    row_losses,
)
from benchmarks.peers import full_rank, preparation
from tutelage import MetaGPClassifier, MetaGPRegressor

CLASSES = (
    *("immunisation", "wages_cut", "stroke_hospital", "contraception", "school", "defects"),
    *("stroke_country", "bank_marketing", "landmine", "heart"),
)
NUMBERS = ("wages", "sleepstudy", "radon", "crime", "school_ilea", "king_county")
MOST_ROWS, TRAINING_SHARE = 12_000, 0.6


def split(data, name: str, seed: int) -> Fold:
    table = read_table(data, name)
    table = table.sample(min(len(table), MOST_ROWS), random_state=seed)
    train, test = np.split(np.arange(len(table)), [int(TRAINING_SHARE * len(table))])
    train, test = table.iloc[train].groupby("task").head(TRAINING_ROWS), table.iloc[test]
    test = test[test["task"].isin(train["task"])]
    return Fold(
        train.drop(columns="label"), train["label"], test.drop(columns="label"), test["label"]
    )


def loss(name: str, fold: Fold, predictions: np.ndarray) -> float:
    """Log loss from the second class's probabilities, or the root mean squared error."""
    if name in NUMBERS:
        return float(np.sqrt(np.mean((predictions - fold.y_test) ** 2)))
    both = np.column_stack([1 - predictions, predictions])
    return float(row_losses(both, np.unique(fold.y), fold.y_test).mean())


def mixed_model(name: str, fold: Fold, y: np.ndarray) -> np.ndarray:
    """Linear, with a random intercept."""
    prepare = preparation()
    train = prepare.fit_transform(fold.X.drop(columns="task"))
    test = prepare.transform(fold.X_test.drop(columns="task"))
    train, test = (np.c_[np.ones(len(rows)), rows] for rows in full_rank(train, test))
    likelihood = "gaussian" if name in NUMBERS else "bernoulli_logit"
    model = gpboost.GPModel(
        group_data=fold.X["task"].to_numpy(str), likelihood=likelihood, num_parallel_threads=1
    )
    model.fit(y=y, X=train)
    return model.predict(group_data_pred=fold.X_test["task"].to_numpy(str), X_pred=test)["mu"]


def boosting(name: str, fold: Fold, y: np.ndarray) -> np.ndarray:
    """Stopped early on a fifth of the rows, and then grown again on all."""
    both = pd.concat([fold.X, fold.X_test])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"x{k}" for k in range(both.shape[1])]
    train, test = both[: len(y)], both[len(y) :]
    objective = "regression" if name in NUMBERS else "binary"
    options = {"objective": objective, "learning_rate": 0.03, "num_leaves": 15}
    options |= {"num_threads": 1, "verbose": -1}
    X_fit, X_stop, y_fit, y_stop = train_test_split(train, y, test_size=0.2, random_state=0)
    stopped = lightgbm.train(
        options,
        lightgbm.Dataset(X_fit, y_fit),
        2_000,
        valid_sets=[lightgbm.Dataset(X_stop, y_stop)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return lightgbm.train(options, lightgbm.Dataset(train, y), stopped.best_iteration).predict(test)


def peer_losses(data, name: str, seed: int) -> dict[str, float]:
    fold = split(data, name, seed)
    y = (fold.y if name in NUMBERS else fold.y == fold.y.max()).to_numpy(float)
    peers = {"mixed model": mixed_model, "LightGBM": boosting}
    return {key: loss(name, fold, peer(name, fold, y)) for key, peer in peers.items()}


def our_losses(data, name: str, seed: int) -> dict[str, float]:
    fold = split(data, name, seed)
    estimator = MetaGPRegressor if name in NUMBERS else MetaGPClassifier
    model = estimator("task", random_state=seed).fit(fold.X, fold.y)
    predict = model.predict if name in NUMBERS else lambda X: model.predict_proba(X)[:, 1]
    asked = {"Tutelage": fold.X_test, "id hidden": fold.X_test.assign(task=None)}
    return {key: loss(name, fold, predict(X)) for key, X in asked.items()}


def main() -> None:
    given = comparison(__doc__, (*CLASSES, *NUMBERS)).parse_args()
    peers = Memory(given.cache, verbose=0).cache(peer_losses)

    def measure(name: str, seed: int) -> pd.Series:
        ours, theirs = our_losses(given.data, name, seed), peers(given.data, name, seed)
        ratios = {
            "over best peer": ours["Tutelage"] / min(theirs.values()),
            "over id hidden": ours["Tutelage"] / ours["id hidden"],
        }
        return pd.Series(ours | theirs | ratios)

    results = pd.DataFrame(
        {name: over_seeds(given, partial(measure, name)) for name in given.sets}
    ).T
    results.loc["geometric mean"] = results.filter(like="over").apply(geometric_mean)
    print_table(results)


if __name__ == "__main__":
    main()
