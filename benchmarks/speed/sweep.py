"""The arithmetic rate of one sweep of expectation propagation, against a plain matrix product's."""

from functools import partial
from timeit import repeat

import numpy as np

from tutelage.gp.bases.base import Features
from tutelage.gp.inference.dispersion import Dispersions
from tutelage.gp.inference.ep import Sites, propagate
from tutelage.gp.inference.multi_task import joint_posterior
from tutelage.gp.inference.task_covariance import TaskCovariance
from tutelage.gp.likelihoods.classes import Probit
from tutelage.gp.rows import Observations, TaskRows

PRODUCT_SIDE = 2000
TASK_ROWS = 1000
RANK = 3
GIGA = 1e9


def sweep_rates(tasks, size, dtype):
    """Rates in the given precision, on random features of `size` basis functions.

    Only the products over rows count as arithmetic: N m² for the sites' sums, which are symmetric,
    and 2 N m² for the rows' variances. The sweep also spends time on the sites and the posterior.
    """
    rng, rows = np.random.default_rng(0), tasks * TASK_ROWS
    phi = rng.normal(0, size**-0.5, (rows, size)).astype(dtype)
    features = Features(phi, np.zeros(rows))
    layout = TaskRows(np.repeat(np.arange(tasks), TASK_ROWS), tasks)
    observations = Observations.of(rng.choice([-1.0, 1.0], (1, rows)))
    sites = Sites(np.full((1, rows), 0.5), 0.5 * observations.targets)
    prior = TaskCovariance.certain(rng.normal(size=(tasks, RANK)), np.ones(tasks))
    model = partial(joint_posterior, features, layout, [prior], Dispersions.initial(tasks))

    def whole():
        return next(propagate(Probit(), observations, sites, model)).next_sites

    square = rng.random((PRODUCT_SIDE, PRODUCT_SIDE), dtype)
    machine = _rate(lambda: square @ square, 2 * PRODUCT_SIDE**3)
    operations = 3 * rows * size**2
    return {
        "Matrix product, GFLOP/s": machine / GIGA,
        "Share reached by the whole sweep": _rate(whole, operations) / machine,
    }


def _rate(work, operations):
    return operations / min(repeat(work, number=1))
