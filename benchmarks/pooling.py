"""How often the pooled intervals hold the truth, in simulated studies of many tasks."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.folds import print_table
from tutelage.evaluation.outcomes.classes import Classes
from tutelage.evaluation.statistics.pooling import pool

TASKS = (5, 10, 20, 40)
RISK = 0.04


def slopes(rng, tasks, tau):
    """Normal estimates about zero, with standard errors from 0.05 to 0.28."""
    variances = 4 / np.exp(rng.uniform(np.log(50), np.log(1500), tasks))
    pooled = pool(rng.normal(0, np.sqrt(variances + tau**2)), variances)
    return np.array(pooled[:5])


def events(rng, tasks, tau, expected):
    """Log observed over expected, in tasks of unequal size that expect `expected` on average."""
    rows = np.ceil(expected / RISK * rng.uniform(0.4, 1.6, tasks))
    observed = rng.binomial(rows.astype(int), np.minimum(RISK * rng.lognormal(0, tau, tasks), 1))
    variance = observed / rows * (1 - observed / rows)
    tallies = {
        "observed": observed,
        "expected": RISK * rows,
        "weight": rows,
        "share": np.ones(tasks),
    }
    tallies |= {"outcome_variance": variance, "error_variance": variance}
    with np.errstate(divide="ignore"):
        return np.log(Classes.bias.pool(tallies)[0][:5])


CASES = {
    "normal estimates": (slopes, (0.05, 0.1, 0.2, 0.5)),
    "50 events a task": (lambda *study: events(*study, 50), (0.1, 0.2, 0.5)),
    "2 events a task": (lambda *study: events(*study, 2), (0.2, 0.5, 0.8)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="to simulate for each figure")
    studies, rng, ranges, means = parser.parse_args().studies, np.random.default_rng(0), {}, {}
    for name, (simulate, taus) in CASES.items():
        for tau, tasks in product(taus, TASKS):
            _, low, high, *new = np.transpose([simulate(rng, tasks, tau) for _ in range(studies)])
            held = np.nan_to_num(np.diff(stats.norm.cdf(new, 0, tau), axis=0))
            case = f"{name}, τ = {tau}"
            ranges.setdefault(case, {})[f"{tasks} tasks"] = held.mean()
            means.setdefault(case, {})[f"{tasks} tasks"] = np.mean((low < 0) & (high > 0))
    for title, table in [("The range for a new task", ranges), ("The mean's interval", means)]:
        print(f"\n{title}")
        print_table(pd.DataFrame(table).T)


if __name__ == "__main__":
    main()
