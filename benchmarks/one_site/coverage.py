"""How often the intervals hold the true risk, and the true effect of a source."""

import numpy as np
import pandas as pd

from benchmarks.folds import print_table
from benchmarks.one_site.generated import World
from benchmarks.one_site.options import run

WORLDS = {
    "intercepts differ": World(),
    "slopes differ too": World(slopes=0.5),
    "sites nearly alike": World(intercepts=0.2),
    "three classes": World(3),
    "number": World("number", slopes=0.3),
    "count": World("count", slopes=0.3),
}
SOURCES, ROWS, NEW_SITES, LABELS, DRAWS = 20, 150, 12, 50, 3


def held(low: np.ndarray, truth: np.ndarray, high: np.ndarray) -> float:
    return float(np.mean((low <= truth) & (truth <= high)))


def one_draw(world: World, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    sources = world.draw(SOURCES, ROWS, rng)
    model = world.model(seed).fit(sources.X, sources.y)
    effects = model.task_effects_
    figures = {"effects, 95%": held(effects["low"], sources.effects.ravel(), effects["high"])}
    if isinstance(world.outcome, int):
        new = world.draw(NEW_SITES, ROWS, rng, first=SOURCES)
        few = np.arange(len(new.y)) % ROWS < LABELS
        cases = {
            "known": (model, sources.X[::5], sources.truth[::5]),
            "new": (model, new.X[~few], new.truth[~few]),
            f"{LABELS} labels": (model.adapt(new.X[few], new.y[few]), new.X[~few], new.truth[~few]),
        }
        for name, (asked, X, truth) in cases.items():
            low, high = np.moveaxis(asked.predict_proba_interval(X), -1, 0)
            figures[name] = held(low, np.exp(truth), high)
            figures[f"{name}, width"] = np.mean(high - low)
    return figures


def report(given) -> None:
    print(
        f"### Coverage\n\n{SOURCES} generated sources of {ROWS} rows, and {NEW_SITES} new sites; "
        f"the mean of {DRAWS} draws. The 90% intervals of a risk should hold it 0.85 to 0.95 of "
        "the time.\n"
    )
    seeds = range(given.seed, given.seed + DRAWS)
    figures = {
        name: pd.DataFrame(one_draw(world, seed) for seed in seeds).mean()
        for name, world in WORLDS.items()
    }
    print_table(pd.DataFrame(figures).T.reindex(columns=next(iter(figures.values())).index))


if __name__ == "__main__":
    run(report)
