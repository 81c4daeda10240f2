"""A fixed site against LightGBM on one row, the cost of one more label, and others' tools."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier, LGBMRegressor
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.inspection import partial_dependence, permutation_importance

from benchmarks.folds import print_table
from benchmarks.one_site.generated import World
from benchmarks.one_site.options import first_fold, milliseconds, run

LABELS = (0, 20, 300, 1_000)
ROUNDS, REPEATS = 7, 8


def predictor(model):
    return getattr(model, "predict_proba", model.predict)


def quickest(function, *given) -> float:
    return min(milliseconds(function, *given, repeats=REPEATS) for _ in range(ROUNDS))


def one_table(model, fold) -> dict:
    features = fold.X.drop(columns="task").rename(columns=lambda name: re.sub(r"\W", "_", name))
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    kind = LGBMClassifier if hasattr(model, "classes_") else LGBMRegressor
    trees = kind(n_estimators=200, n_jobs=1, verbose=-1).fit(features, fold.y)
    X, y = max(fold.test_tasks(), key=lambda task: len(task[1]))
    figures, gap = {}, 0.0
    for count in LABELS:
        rows = np.arange(count) % len(X)  # a small task's rows come again, as new cases
        adapted = model.adapt(X.iloc[rows], y.iloc[rows], ids=range(count))
        site = adapted.for_task(X)
        gap = max(gap, np.abs(predictor(site)(X[:1]) - predictor(adapted)(X)[:1]).max())
        # They take turns, so that a change in the machine's load falls on both.
        calls = (predictor(site), X[:1]), (predictor(trees), features[:1])
        turns = [[milliseconds(*call, repeats=REPEATS) for call in calls] for _ in range(ROUNDS)]
        ours, theirs = np.median(turns, axis=0)
        figures |= {"LightGBM, ms": theirs, f"{count:,} labels": ours / theirs}
    return figures | {"largest gap": f"{gap:.0e}"}


def one_more_label(seed: int) -> pd.DataFrame:
    rng, world = np.random.default_rng(seed), World(slopes=0.5)
    sources, site = world.draw(20, 150, rng), world.draw(1, 1_000, rng, first=20)
    model, figures = world.model(seed).fit(sources.X, sources.y), {}
    for count in (10, 1_000):
        before = model.adapt(site.X[: count - 1], site.y[: count - 1], ids=range(count - 1))
        X, y = site.X[count - 1 : count], site.y[count - 1 : count]

        def take(before=before, X=X, y=y):
            return before.adapt(X, y, ids=["last"])

        figures[f"label {count:,}"] = {
            "adapt, ms": quickest(take),
            "for_task, ms": milliseconds(take().for_task, X, repeats=2),
        }
    table = pd.DataFrame(figures)
    return table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0])


def fifty_sites(seed: int) -> dict[str, float]:
    """One adapted model answers rows of its sites in turn, from one thread and from eight."""
    rng, world = np.random.default_rng(seed), World(slopes=0.5)
    sources, sites = world.draw(20, 150, rng), world.draw(50, 100, rng, first=20)
    few = np.arange(len(sites.y)) % 100 < 20
    model = world.model(seed).fit(sources.X, sources.y).adapt(sites.X)
    model = model.adapt(sites.X[few], sites.y[few])
    trees = LGBMClassifier(n_estimators=200, n_jobs=1, verbose=-1).fit(sources.X, sources.y)
    rows, figures = [sites.X.iloc[[row]] for row in rng.permutation(len(sites.y))[:50]], {}
    model.predict_proba(sites.X)  # each site is read at its first call
    for threads in (1, 8):
        with ThreadPoolExecutor(threads) as pool:
            ours, theirs = (
                quickest(lambda each=each, pool=pool: list(pool.map(each.predict_proba, rows)))
                for each in (model, trees)
            )
        figures[f"{threads} threads, over LightGBM"] = ours / theirs
    return figures


def tools(world: World, seed: int) -> dict:
    """Each is called as its own manual shows, on a fixed site."""
    rng = np.random.default_rng(seed)
    sources, new = world.draw(10, 100, rng), world.draw(1, 600, rng, first=10)
    site = world.model(seed).fit(sources.X, sources.y).for_task(new.X)
    X, y, is_classes = new.X.drop(columns="task"), new.y, hasattr(site, "classes_")
    explained = shap.Explainer(predictor(site), X[:20])(X[20:25], silent=True)
    totals = explained.values.sum(axis=1) + explained.base_values
    curve = partial_dependence(site, X[:50], ["x0"], grid_resolution=3)
    direct = [
        predictor(site)(X[:50].assign(x0=x)).T.reshape(-1, 50)[-1] for x in curve.grid_values[0]
    ]
    importances = permutation_importance(site, X, y, random_state=seed).importances_mean
    wrapper = SplitConformalClassifier if is_classes else SplitConformalRegressor
    conformal = wrapper(site, confidence_level=0.9, prefit=True).conformalize(X[:300], y[:300])
    if is_classes:
        held = conformal.predict_set(X[300:])[1][np.arange(300), y[300:], 0]
    else:
        low, high = conformal.predict_interval(X[300:])[1][..., 0].T
        held = (low <= y[300:]) & (y[300:] <= high)
    return {
        "SHAP's gap": f"{np.abs(totals - predictor(site)(X[20:25])).max():.0e}",
        "partial dependence's gap": f"{np.abs(curve.average[0] - np.mean(direct, 1)).max():.0e}",
        "most important": X.columns[importances.argmax()],
        "MAPIE's 90% coverage": float(held.mean()),
    }


def report(given) -> None:
    print(
        "### Serving\n\nA fixed site's time for a one-row frame, over that of LightGBM with 200 "
        "trees. The target is under 3. The gap is to the model's prediction for the whole batch.\n"
    )
    figures = {name: one_table(*first_fold(given.data, name, given.seed)) for name in given.sets}
    print_table(pd.DataFrame.from_dict(figures, orient="index"), digits=1)
    print_table(one_more_label(given.seed), digits=1)
    print_table(pd.DataFrame([fifty_sites(given.seed)], ["Fifty sites"]), digits=1)
    used = {"classes": tools(World(), given.seed), "number": tools(World("number"), given.seed)}
    print_table(pd.DataFrame.from_dict(used, orient="index"))


if __name__ == "__main__":
    run(report)
