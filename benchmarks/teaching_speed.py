"""The teaching solvers' speed, growth and accuracy. Times are CPU seconds on one thread."""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import digamma, gammaln
from threadpoolctl import threadpool_limits

from benchmarks.folds import print_table
from tutelage import teaching as t

COST = 0.05
CATEGORIES = (500, 5_000, 50_000)
POOLS = (1_000, 10_000, 100_000)


def timed(job: Callable, repeats: int = 3):
    """The job's result, and the least time that it took."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return result, min(times)


def peak_mebibytes(job: Callable) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def categorical(categories: int) -> tuple[t.DirichletCategorical, np.ndarray]:
    target = np.random.default_rng(0).dirichlet(np.full(categories, 2))
    return t.DirichletCategorical(np.ones(categories)), target


def slsqp(alpha: np.ndarray, target: np.ndarray, analytic: bool) -> np.ndarray:
    """Examples from the relaxed counts, rounded. It starts in proportion to the target."""
    prices = COST - np.log(target)

    def objective(s):
        return gammaln(alpha + s).sum() - gammaln((alpha + s).sum()) + s @ prices

    def gradient(s):
        return digamma(alpha + s) - digamma((alpha + s).sum()) + prices

    result = minimize(
        objective,
        len(alpha) * target,
        jac=gradient if analytic else None,
        method="SLSQP",
        bounds=[(0, None)] * len(alpha),
        options={"maxiter": 1_000},
    )
    if not result.success:
        raise RuntimeError(result.message)
    return np.repeat(np.arange(len(alpha)), np.rint(result.x).astype(int))


def against_slsqp() -> pd.DataFrame:
    learner, target = categorical(300)
    jobs = {
        "Tutelage": lambda: t.teach(learner, target, cost=COST).examples,
        "Tutelage, two steps": lambda: (
            t.teach(learner, target, cost=COST, method="two_step").examples
        ),
        "SLSQP, finite differences": partial(slsqp, learner.alpha, target, analytic=False),
        "SLSQP, analytic gradients": partial(slsqp, learner.alpha, target, analytic=True),
    }
    rows = {}
    for name, job in jobs.items():
        examples, seconds = timed(job)
        score = t.impedance(learner, target, examples, cost=COST)
        rows[name] = {"seconds": seconds, "examples": str(len(examples)), "impedance": score}
    table = pd.DataFrame(rows).T.rename_axis("300 categories")
    ratios = table["seconds"] / table.loc["Tutelage", "seconds"]
    return table.assign(**{"time over ours": ratios.map("{:,.0f}".format)})


def from_a_pool(rows: int) -> Callable:
    rng = np.random.default_rng(0)
    weights, X = rng.normal(size=10), rng.normal(size=(rows, 10))
    pool = X, rng.normal(X @ weights)
    return partial(t.teach, t.BayesianRegression(np.zeros(10), 1, 1), weights, pool=pool, size=20)


def growth(name: str, jobs: dict[int, Callable]) -> pd.DataFrame:
    rows = {}
    for scale, job in jobs.items():
        lesson, seconds = timed(job)
        rows[f"{scale:,}"] = {
            "seconds": seconds,
            "peak MiB": peak_mebibytes(job),
            "examples": f"{lesson.size:,}",
            "above the bound": lesson.impedance - lesson.lower_bound,
        }
    return pd.DataFrame(rows).T.rename_axis(name)


def gaussian(d: int = 100) -> str:
    """The prior is thin, so the ideal is attainable: μ_n = μ* and Λ_n = ν_n Σ*."""
    rng = np.random.default_rng(0)
    mean, cov = 0.1 * rng.normal(size=d), np.cov(rng.normal(size=(d, 3 * d)))
    learner = t.NormalInverseWishart(np.zeros(d), 1, d + 1, np.eye(d))
    lesson, seconds = timed(partial(t.teach, learner, (mean, cov), cost=1))
    x, n = lesson.examples, lesson.size
    second = (d + 1 + n) * cov - np.eye(d) + (1 + n) * np.outer(mean, mean)
    error = max(np.abs(x.sum(axis=0) - (1 + n) * mean).max(), np.abs(x.T @ x - second).max())
    return (
        f"A Gaussian in {d} dimensions takes {n:,} points and {seconds:.2f} s (optimal: "
        f"{lesson.optimal}). The largest error in its statistics is {error:.1e}.\n"
    )


def teaching_sets() -> pd.DataFrame:
    table = np.random.default_rng(0).integers(2, size=(1_000, 100))
    learner, rows = t.ConceptClass(table), {}
    for limit in (None, 0.01):
        runs = [
            timed(partial(t.teach, learner, concept, cost=1e-4, time_limit=limit), repeats=1)
            for concept in range(10)
        ]
        lessons, seconds = zip(*runs, strict=True)
        rows[f"time_limit={limit}"] = {
            "median seconds": float(np.median(seconds)),
            "most seconds": max(seconds),
            "mean items": float(np.mean([lesson.size for lesson in lessons])),
            "rule out every rival": f"{sum(lesson.loss == 0 for lesson in lessons)} of 10",
            "proved": f"{sum(lesson.optimal for lesson in lessons)} of 10",
        }
    return pd.DataFrame(rows).T.rename_axis("1,000 concepts, 100 items")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: every problem is generated")
    parser.parse_args()
    with threadpool_limits(1):
        print_table(against_slsqp(), digits=4)
        jobs = {k: partial(t.teach, *categorical(k), cost=COST) for k in CATEGORIES}
        print_table(growth("categories", jobs))
        print_table(growth("pool rows", {rows: from_a_pool(rows) for rows in POOLS}))
        print(gaussian())
        print_table(teaching_sets())


if __name__ == "__main__":
    main()
