"""Uses that are slow for their size if done naively. Each returns seconds."""

from dataclasses import replace
from time import perf_counter

from benchmarks.speed import methods
from benchmarks.speed.problems import Clustered

SOURCES = Clustered(20)


def many_small_tasks(tasks):
    model, (X, _) = _fitted(SOURCES), replace(SOURCES, rows=5).draw(range(20, 20 + tasks))
    return _seconds(model.predict_proba, X)


def many_labels(labels):
    X, y = replace(SOURCES, rows=labels + 1000).draw([20])
    model = _fitted(SOURCES).adapt(X[:labels], y[:labels])
    return _seconds(model.predict_proba, X[labels:])


def long_lesson(size):
    return _seconds(_fitted(SOURCES).lesson, *replace(SOURCES, rows=2000).draw([20]), size)


def many_columns(columns):
    problem = Clustered(5, rows=100, features=columns)
    return _seconds(_fitted(problem).predict_proba, replace(problem, rows=10).draw([5])[0])


def many_classes(classes):
    return _seconds(
        methods.tutelage().fit, *Clustered(10, rows=300, classes=classes).draw(range(10))
    )


def _fitted(problem):
    return methods.tutelage().fit(*problem.draw(range(problem.tasks)))


def _seconds(function, *arguments):
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start
