"""The arithmetic rate of one sweep of expectation propagation, against a plain matrix product's."""

from timeit import repeat

import numpy as np

from tutelage.gp.basis import Features
from tutelage.gp.posterior import solve
from tutelage.gp.probit import Sites
from tutelage.gp.propagation import Layout, gather, marginals, match
from tutelage.gp.task_prior import TaskPrior

PRODUCT_SIDE = 2000
TASK_ROWS = 1000
RANK = 3
GIGA = 1e9


def sweep_rates(tasks, size, dtype):
    """Rates in the given precision, on random features of `size` basis functions.

    Only the products over rows count as arithmetic: N m² in `gather`, whose product is symmetric,
    and 2 N m² in `marginals`. The whole sweep also spends time on the sites and the posterior.
    """
    rng, rows = np.random.default_rng(0), tasks * TASK_ROWS
    phi = rng.normal(0, size**-0.5, (rows, size)).astype(dtype)
    features = Features(phi, np.zeros(rows))
    layout = Layout(np.repeat(np.arange(tasks), TASK_ROWS), tasks)
    signs = rng.choice([-1.0, 1.0], rows)
    sites = Sites(np.full(rows, 0.5), 0.5 * signs)
    prior = TaskPrior(rng.normal(size=(tasks, RANK)), np.ones(tasks))
    solved = solve(prior, gather(phi, layout, sites)).posterior

    def over_rows():
        gather(phi, layout, sites)
        marginals(features, layout, solved)

    def whole():
        posterior = solve(prior, gather(phi, layout, sites)).posterior
        match(signs, marginals(features, layout, posterior), sites)

    square = rng.random((PRODUCT_SIDE, PRODUCT_SIDE), dtype)
    machine = _rate(lambda: square @ square, 2 * PRODUCT_SIDE**3)
    operations = 3 * rows * size**2
    return {
        "Matrix product, GFLOP/s": machine / GIGA,
        "Share reached by the passes over rows": _rate(over_rows, operations) / machine,
        "Share reached by the whole sweep": _rate(whole, operations) / machine,
    }


def _rate(work, operations):
    return operations / min(repeat(work, number=1))
