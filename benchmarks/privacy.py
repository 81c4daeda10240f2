"""How well a model file tells its training rows from other rows of the same tasks.

Each attack is a score for a labelled row, and the strongest counts. The peers give only their
predictions, which allow one attack: a training row has a lower loss.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.folds import Fold, arguments, print_table, read_table
from benchmarks.known_tasks import boosting, mixed_model
from tutelage import MetaGPClassifier, MetaGPRegressor, load

SETS = ("lung", "stroke_hospital", "wages")
SPLITS = {"lung": 20}  # a small table's AUC is noisy


def halves(data, name: str, seed: int) -> tuple[Fold, np.ndarray]:
    """Half of each task's rows train, and all are asked about. Also which of them trained."""
    table = read_table(data, name).sample(frac=1, random_state=seed)
    if name == "lung":
        table["label"] = (table.pop("time") < 365) & (table.pop("event") > 0)
    place, size = table.groupby("task").cumcount(), table.groupby("task")["task"].transform("size")
    table, is_member = table[place < size // 2 * 2], (place % 2 == 0)[place < size // 2 * 2]
    X, y = table.drop(columns="label"), table["label"].astype(float)
    return Fold(X[is_member], y[is_member], X, y), is_member.to_numpy()


def attacks(model, fold: Fold) -> dict[str, np.ndarray]:
    X, y, engine = fold.X_test, fold.y_test.to_numpy(), model._engine
    if isinstance(model, MetaGPRegressor):
        means, ends = model.predict(X), model.predict_interval(X)
    else:
        means, ends = model.predict_proba(X)[:, 1], model.predict_proba_interval(X)[:, 1]
    inputs, tasks = model._table.encode(model._align(X)), X["task"].map(model._table.sources)
    basis, (posterior,) = engine.experts.basis, engine.experts.posteriors
    features, held, rows = basis.features(inputs), posterior.covariances, np.arange(len(X))
    own = posterior.means - posterior.prior.loadings @ held.shared_means
    whitened = features.phi @ np.linalg.pinv(held.factors.astype(float))
    return {
        "loss": -np.abs(y - means),
        "interval": -np.diff(ends).ravel(),
        "inducing points": -features.unexplained,
        "leverage": -(whitened**2).sum(axis=1),
        "task's mean": (y - y.mean()) * (features.phi * own[tasks]).sum(axis=1),
        "gate": engine.ensemble.gate.log_ratios(inputs)[rows, tasks],
    }


def one_split(data, name: str, seed: int) -> dict[str, float]:
    fold, is_member = halves(data, name, seed)
    estimator = MetaGPRegressor if name == "wages" else MetaGPClassifier
    scores = attacks(estimator("task", random_state=seed).fit(fold.X, fold.y), fold)
    for key, peer in {"mixed model": mixed_model, "LightGBM": boosting}.items():
        scores[key] = -np.abs(fold.y_test - peer(name, fold, fold.y.to_numpy()))
    return {key: roc_auc_score(is_member, score) for key, score in scores.items()}


def fixed_site_megabytes(data) -> float:
    table = read_table(data, "king_county")
    X, is_new = table.drop(columns="label"), table["task"] == table["task"].iloc[0]
    model = MetaGPRegressor("task", random_state=0).fit(X[~is_new], table["label"][~is_new])
    with tempfile.TemporaryDirectory() as folder:
        model.for_task(X[is_new]).save(path := Path(folder, "site.tutelage"))
        load(path)
        return path.stat().st_size / 1e6


def main() -> None:
    given = arguments(__doc__, SETS)
    found = {
        name: pd.DataFrame(
            one_split(given.data, name, given.seed + k) for k in range(SPLITS.get(name, 1))
        ).mean()
        for name in given.sets
    }
    print_table(pd.DataFrame(found).T.rename_axis("AUC"))
    print(f"A fixed site of king_county takes {fixed_site_megabytes(given.data):.2f} MB.")


if __name__ == "__main__":
    main()
