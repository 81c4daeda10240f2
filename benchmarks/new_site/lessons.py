"""Students taught a lesson's rows, against those taught random rows or medoids."""

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.svm import SVC

from benchmarks.folds import geometric_mean, loss, print_table, row_losses
from benchmarks.new_site.medoids import medoids
from benchmarks.new_site.sites import Fitted, Rows, by_set, new_sites, run

SIZE = 20
RANDOM_SIZES = (5, 10, SIZE, 40, 80, 160, 300)
DRAWS = 5
FEWEST_IN_POOL = 2 * SIZE


def outsiders(inputs, y: pd.Series, test_inputs, y_test: pd.Series) -> dict[str, float]:
    """Scores of two learners that the rows were not chosen for. So few rows can tune neither."""
    if y.nunique() == 1:
        # Neither fits one class, so both say that class, with Laplace's rule for its probability.
        sure, wrong = (len(y) + 1) / (len(y) + 2), (y_test != y.iloc[0]).mean()
        return {"GP": -wrong * np.log(1 - sure) - (1 - wrong) * np.log(sure), "SVM": wrong}
    kernel = ConstantKernel(9.0) * RBF(np.sqrt(inputs.shape[1]))
    gp = GaussianProcessClassifier(kernel, optimizer=None).fit(inputs, y)
    return {
        "GP": row_losses(gp.predict_proba(test_inputs), gp.classes_, y_test).mean(),
        "SVM": 1 - SVC(C=10).fit(inputs, y).score(test_inputs, y_test),
    }


def teach_once(fitted: Fitted, pool: Rows, test: Rows, rng: np.random.Generator) -> dict:
    model, inputs, test_inputs = fitted.model, fitted.inputs(pool.X), fitted.inputs(test.X)
    chosen = model.lesson(*pool, size=SIZE).indices
    differing = model.lesson(*pool, size=SIZE, start="population").indices
    orders = [rng.permutation(len(pool.y)) for _ in range(DRAWS)]

    def student(rows, start="blank") -> float:
        return loss(model.student(*pool.take(rows), start=start), *test)

    def others(rows) -> dict[str, float]:
        return outsiders(inputs[rows], pool.y.iloc[rows], test_inputs, test.y)

    at_random = pd.DataFrame(others(order[:SIZE]) for order in orders).mean()
    return {
        "chosen": student(chosen),
        "k-medoids": student(medoids(inputs, SIZE)),
        **{size: np.mean([student(order[:size]) for order in orders]) for size in RANDOM_SIZES},
        "population: chosen": student(differing, "population"),
        "population: random": np.mean([student(order[:SIZE], "population") for order in orders]),
        **{f"{name}: chosen": score for name, score in others(chosen).items()},
        **{f"{name}: random": score for name, score in at_random.items()},
    }


def rows_to_match(curve: np.ndarray, level: float) -> str:
    """Where the loss of random rows first falls to the level, interpolating in log rows."""
    least = np.minimum.accumulate(curve)
    if least[-1] > level:
        return "more than the pool"
    if least[0] <= level:
        return f"at most {RANDOM_SIZES[0]}"
    return f"{np.exp(np.interp(-level, -least, np.log(RANDOM_SIZES))):.0f}"


def teaching(fits: list[Fitted], seed: int) -> dict:
    rng = np.random.default_rng(seed)
    results = pd.DataFrame(
        teach_once(fitted, *site.split(len(site.y) // 2, rng), rng)
        for fitted, site in new_sites(fits)
        if len(site.y) // 2 >= FEWEST_IN_POOL
    )
    mean = dict(results.mean())
    curve = {size: mean.pop(size) for size in RANDOM_SIZES}
    matching = rows_to_match(np.array([*curve.values()]), mean["chosen"])
    return {"tasks": str(len(results)), "random": curve[SIZE], "rows to match": matching, **mean}


def print_pair(table: pd.DataFrame, title: str, prefix: str = "", *extras: str) -> None:
    chosen, random = table[f"{prefix}chosen"], table[f"{prefix}random"]
    pair = pd.DataFrame({"chosen": chosen, "random": random, "ratio": chosen / random})
    pair = pair.join(table[list(extras)]).rename_axis(title)
    pair.loc["geometric mean", "ratio"] = geometric_mean(pair["ratio"])
    print_table(pair)


def report(given) -> None:
    print(
        f"### Lessons\n\nHalf of a new task's rows are the pool for {SIZE} rows, and the other "
        f"half are scored. Random rows are drawn {DRAWS} times, and no draw outgrows its pool. "
        "The target, for the blank student, is a ratio of at most 0.85 as a geometric mean.\n"
    )
    table = by_set(teaching, given)
    print_pair(table, "blank student, log loss", "", "k-medoids", "rows to match", "tasks")
    print_pair(table, "student of the population, log loss", "population: ")
    print_pair(table, "scikit-learn GP, log loss", "GP: ")
    print_pair(table, "SVM, error rate", "SVM: ")


if __name__ == "__main__":
    run(report)
