"""Measurements, each in a process of its own, so that none inherits memory or a warm cache."""

import resource
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from time import perf_counter

from sklearn.metrics import log_loss

from benchmarks.speed import methods

MIB = 2**20


@dataclass(frozen=True)
class Run:
    """Seconds, log loss on the test rows, and the peak MiB of the whole process."""

    fit: float
    predict: float
    loss: float
    peak: float


def isolated(measurement, *arguments, source=None):
    """With `source`, the `src` folder of another checkout, it measures that one's Tutelage."""
    path = [str(source)] if source else []
    with ProcessPoolExecutor(1, get_context("spawn"), _search_first, path) as process:
        return process.submit(measurement, *arguments).result()


def _search_first(*folders):
    sys.path[:0] = folders


def fit_and_predict(method, problem):
    estimator, (train, test) = method(), problem.load()
    _, seconds = _timed(estimator.fit, *train)
    return _tested(estimator, test, seconds)


def lmc_curve(problem, epochs):
    """A run for each number of epochs, from one training whose clock stops during the tests."""
    from benchmarks.speed.lmc import VariationalLMC

    model, (train, test) = VariationalLMC(), problem.load()
    training, seconds, runs = model.epochs(*train), 0.0, {}
    for epoch in range(1, max(epochs) + 1):
        seconds += _timed(next, training)[1]
        if epoch in epochs:
            runs[epoch] = _tested(model, test, seconds)
    return runs


def one_new_task(problem, sizes):
    """Seconds, and the most MiB allocated at once, to predict one new task of each size."""
    model = methods.tutelage().fit(*problem.draw(range(problem.tasks)))
    costs = []
    for rows in sizes:
        X, _ = replace(problem, rows=rows).draw([problem.tasks])
        costs.append((_timed(model.predict_proba, X)[1], _allocated(model.predict_proba, X)))
    return costs


def _tested(estimator, test, fit_seconds):
    X, y = test
    probabilities, seconds = _timed(estimator.predict_proba, X)
    return Run(fit_seconds, seconds, log_loss(y, probabilities), _peak_memory())


def _timed(function, *arguments):
    start = perf_counter()
    return function(*arguments), perf_counter() - start


def _allocated(function, *arguments):
    """Tracing slows the work, so it is never timed in the same call."""
    tracemalloc.start()
    function(*arguments)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / MIB


def _peak_memory():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / MIB
