"""Explanations against the shap package's, on the same fixed site and the same reference rows."""

from time import process_time

import numpy as np
import pandas as pd
import shap
from scipy.special import logit

from benchmarks.folds import print_table
from benchmarks.one_site.generated import CAUSES, World
from benchmarks.one_site.options import run

COMPARED_ROWS, TIMED_ROWS = 5, 1_000


def site_of(columns: int, seed: int):
    rng, world = np.random.default_rng(seed), World(slopes=0.5, columns=columns)
    sources, new = world.draw(20, 150, rng), world.draw(1, TIMED_ROWS, rng, first=20)
    return world.model(seed).fit(sources.X, sources.y).for_task(new.X), new.X.drop(columns="task")


def timed(function, *given, **options):
    start = process_time()
    return function(*given, **options), process_time() - start


def against_shap(columns: int, seed: int) -> dict:
    """The package works on the encoded rows, each of whose inputs is one column here."""
    site, X = site_of(columns, seed)
    engine, rows = site._engine, site._table.encoder(site.schema_.read(X[:COMPARED_ROWS]))

    def log_odds(inputs: np.ndarray) -> np.ndarray:
        mixtures = engine.ensemble.predict(engine.fixed.reading, inputs)
        return logit(np.concatenate([mixture.expectation()[:, 1] for mixture in mixtures]))

    exact = shap.ExactExplainer(log_odds, engine.reference)(rows, silent=True).values
    sampler = shap.PermutationExplainer(log_odds, engine.reference, seed=seed)
    sampler(rows[:1], silent=True), site.explain(X[:1])  # neither's start-up is timed
    sampled, their_time = timed(sampler, rows, silent=True)
    ours, our_time = timed(site.explain, X[:COMPARED_ROWS])
    return {
        "our error": f"{np.abs(ours[X.columns] - exact).max(axis=None):.0e}",
        "shap's error": f"{np.abs(sampled.values - exact).max():.0e}",
        "our ms a row": 1000 * our_time / COMPARED_ROWS,
        "shap's ms a row": 1000 * their_time / COMPARED_ROWS,
    }


def report(given) -> None:
    print(
        "### Explanations\n\nThe largest error in log odds against shap's exact enumeration, of "
        "`explain` and of shap's permutation explainer with its defaults.\n"
    )
    figures = {f"{columns} columns": against_shap(columns, given.seed) for columns in (6, 10)}
    print_table(pd.DataFrame.from_dict(figures, orient="index"), digits=0)

    site, X = site_of(20, given.seed)
    values, seconds = timed(site.explain, X)
    gap = np.abs(values.sum(axis=1) - logit(site.predict_proba(X)[:, 1])).max()
    sizes = values[X.columns].abs().mean()
    print(
        f"{TIMED_ROWS:,} rows of 20 columns take {seconds:.1f} s, and sum to within {gap:.0e}. The "
        f"weakest true cause has a mean size of {sizes[list(CAUSES)].min():.3f}, and the strongest "
        f"other column {sizes.drop(list(CAUSES)).max():.3f}.\n"
    )


if __name__ == "__main__":
    run(report)
