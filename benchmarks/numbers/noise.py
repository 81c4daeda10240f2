"""Whether intervals follow the noise: at the quietest rows, at the noisiest, and with exposure."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import poisson

from benchmarks.folds import over_seeds, print_table
from benchmarks.known_tasks import split
from benchmarks.numbers.tables import fitted_folds, model_for
from tutelage import MetaGPRegressor


def by_width(model, fold) -> pd.DataFrame:
    """The width of each test row's 90% interval, and whether it held the label."""
    lower, upper = model.predict_interval(fold.X_test).T
    return pd.DataFrame({"width": upper - lower, "covered": fold.y_test.between(lower, upper)})


def fifths(rows: pd.DataFrame, where: str) -> dict[str, float]:
    covered = rows.groupby(pd.qcut(rows["width"].rank(method="first"), 5, labels=False))["covered"]
    return {f"{where}, quietest": covered.mean()[0], f"{where}, noisiest": covered.mean()[4]}


def coverage(data, name: str, seed: int) -> pd.Series:
    new = [by_width(model, fold) for fold, model in fitted_folds(data, name, seed)]
    fold = split(data, name, seed)
    known = by_width(model_for(name, seed).fit(fold.X, fold.y), fold)
    return pd.Series(fifths(pd.concat(new, ignore_index=True), "new") | fifths(known, "known"))


def simulated(seed: int) -> pd.Series:
    """Noise that grows ninefold with a column, and Poisson counts at four times the exposure."""
    rng, site = np.random.default_rng(seed), np.arange(20).repeat(200)
    X = pd.DataFrame({"task": site, "x": rng.normal(size=4_000), "u": rng.uniform(-1, 1, 4_000)})
    seen, level = X.index % 2 == 0, rng.normal(0, 0.3, 20)[site] + X["x"] / 2
    y = level + 3 ** X["u"] * rng.normal(size=len(X))
    model = MetaGPRegressor("task", random_state=seed).fit(X[seen], y[seen])
    covered = y[~seen].between(*model.predict_interval(X[~seen]).T)
    rates, X["years"] = 10 * np.exp(level), np.where(seen, 1.0, 4.0)
    model.set_params(family="count", exposure="years").fit(X[seen], rng.poisson(rates[seen]))
    widths = np.diff(poisson.interval(0.9, 4 * rates[~seen]), axis=0).mean()
    figures = {
        "coverage of the quietest fifth": covered[X["u"] < -0.6].mean(),
        "coverage of the noisiest fifth": covered[X["u"] > 0.6].mean(),
        "width over the Poisson's": np.diff(model.predict_interval(X[~seen])).mean() / widths,
    }
    return pd.Series(figures)


def report(given) -> None:
    means = {name: over_seeds(given, partial(coverage, given.data, name)) for name in given.sets}
    print_table(pd.DataFrame(means).T.rename_axis("Coverage, by fifth of the widths"))
    print_table((sum(map(simulated, range(5))) / 5).to_frame("Figure").rename_axis("Simulated"))
