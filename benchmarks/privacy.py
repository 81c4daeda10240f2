"""How well a model file tells its training rows from other rows of the same tasks.

Each attack is a score for a labelled row, and the strongest counts. The peers give only their
predictions, which allow one attack: a training row has a lower loss.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import orthogonal_mp
from sklearn.metrics import roc_auc_score

from benchmarks.folds import Fold, arguments, print_table, read_table
from benchmarks.known_tasks import boosting, mixed_model
from tutelage import MetaGPClassifier, MetaGPRegressor, load
from tutelage.gp.inference.gaussians import Gaussians
from tutelage.gp.students import blank_start

SETS = ("lung", "stroke_hospital", "wages")
SPLITS = {"lung": 20}  # a small table's AUC is noisy
LABELS, DRAWS = 20, 20


def halves(data, name: str, seed: int) -> tuple[Fold, np.ndarray]:
    """Half of each task's rows train, and all are asked about. Also which of them trained."""
    table = read_table(data, name).sample(frac=1, random_state=seed)
    if name == "lung":
        table["label"] = (table.pop("time") < 365) & (table.pop("event") > 0)
    place, size = table.groupby("task").cumcount(), table.groupby("task")["task"].transform("size")
    table, is_member = table[place < size // 2 * 2], (place % 2 == 0)[place < size // 2 * 2]
    X, y = table.drop(columns="label"), table["label"].astype(float)
    return Fold(X[is_member], y[is_member], X, y), is_member.to_numpy()


def fitted(data, name: str, seed: int):
    fold, is_member = halves(data, name, seed)
    estimator = MetaGPRegressor if name == "wages" else MetaGPClassifier
    return estimator("task", random_state=seed).fit(fold.X, fold.y), fold, is_member


def inputs_of(model, X: pd.DataFrame) -> np.ndarray:
    return model._table.encoder(model._table.schema.read(model._align(X)))


def means_of(model, X: pd.DataFrame) -> np.ndarray:
    return model.predict(X) if isinstance(model, MetaGPRegressor) else model.predict_proba(X)[:, 1]


def attacks(model, fold: Fold) -> dict[str, np.ndarray]:
    X, y, engine = fold.X_test, fold.y_test.to_numpy(), model._engine
    is_number = isinstance(model, MetaGPRegressor)
    ends = model.predict_interval(X) if is_number else model.predict_proba_interval(X)[:, 1]
    inputs, tasks = inputs_of(model, X), X["task"].map(model._table.sources)
    basis, (posterior,) = engine.experts.basis, engine.experts.posteriors
    features, held, rows = basis.features(inputs), posterior.covariances, np.arange(len(X))
    own = posterior.means - posterior.prior.loadings @ held.shared_means
    whitened = features.phi @ np.linalg.pinv(held.factors.astype(float))
    return {
        "loss": -np.abs(y - means_of(model, X)),
        "interval": -np.diff(ends).ravel(),
        "inducing points": -features.unexplained,
        "leverage": -(whitened**2).sum(axis=1),
        "task's mean": (y - y.mean()) * (features.phi * own[tasks]).sum(axis=1),
        "gate": engine.ensemble.gate.log_ratios(inputs)[rows, tasks],
    }


def one_split(data, name: str, seed: int) -> dict[str, float]:
    model, fold, is_member = fitted(data, name, seed)
    scores = attacks(model, fold)
    for key, peer in {"mixed model": mixed_model, "LightGBM": boosting}.items():
        scores[key] = -np.abs(fold.y_test - peer(name, fold, fold.y.to_numpy()))
    return {key: roc_auc_score(is_member, score) for key, score in scores.items()}


def moved_by(before: Gaussians, after: Gaussians, phi: np.ndarray) -> dict[str, np.ndarray]:
    """Attacks on an expert that labels have moved, by one who also knows it beforehand."""
    V = before.covariances[0, 0]
    links = phi @ V / np.linalg.norm(phi @ V, axis=1, keepdims=True)
    falls, axes = np.linalg.eigh(V - after.covariances[0, after.groups[0]])
    # An exact mean moves by a sum of the labelled rows' links, which a sparse fit can find.
    whitened = np.linalg.svd(links, full_matrices=False)[0]
    moved = np.linalg.lstsq(links.T, after.means[0, 0] - before.means[0, 0])[0] @ whitened
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)
    return {
        "span": np.linalg.norm(links @ axes[:, falls > 1e-9 * falls[-1]], axis=1),
        "sparse sum": np.abs(orthogonal_mp(whitened.T, moved, n_nonzero_coefs=LABELS)),
    }


def later_attacks(model, X: pd.DataFrame, y: pd.Series) -> dict[tuple[str, str], np.ndarray]:
    """The first rows are shown to a student, and to their source before it is fixed."""
    experts, source = model._engine.experts, model._table.sources[str(X["task"].iloc[0])]
    phi, shown = experts.basis.features(inputs_of(model, X)).phi, (X[:LABELS], y[:LABELS])
    student, site = model.student(*shown), model.adapt(*shown).for_task(X)
    cases = {
        "student": (student, blank_start(experts), student._engine.experts.exactly(np.arange(1))),
        "fixed site": (
            site,
            experts.exactly(np.array([source])),
            site._engine.fixed.reading.active[0].gaussians,
        ),
    }
    scores = {}
    for kind, (taught, *both) in cases.items():
        found = moved_by(*both, phi) | {"loss": -np.abs(y - means_of(taught, X))}
        scores |= {(kind, attack): score for attack, score in found.items()}
    return scores


def later_labels(data, name: str, seed: int) -> pd.Series:
    """For labels after the fit, by the kernel's experts as they are kept and if they were exact."""
    model, fold, is_member = fitted(data, name, seed)
    X, y = fold.X_test[~is_member].assign(task=fold.X["task"].iloc[0]), fold.y_test[~is_member]
    engine = replace(model._engine, ensemble=model._engine.ensemble.of_kernel())
    is_shown, found = np.arange(2 * LABELS) < LABELS, []
    for draw in range(DRAWS):
        rows = np.random.default_rng(draw).permutation(len(y))[: 2 * LABELS]
        for form, own in {"kept": engine, "exact": engine.exact}.items():
            scores = later_attacks(model._with(model._table, own), X.iloc[rows], y.iloc[rows])
            found += [(form, *key, roc_auc_score(is_shown, s)) for key, s in scores.items()]
    means = pd.DataFrame(found).groupby([0, 1, 2])[3].mean()
    return means.set_axis(means.index.map(", ".join))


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
    later = {name: later_labels(given.data, name, given.seed) for name in given.sets}
    print_table(pd.DataFrame(later).rename_axis(f"AUC after {LABELS} labels"))
    print(f"A fixed site of king_county takes {fixed_site_megabytes(given.data):.2f} MB.")


if __name__ == "__main__":
    main()
