"""Every kind of page, from data in which each name is awkward."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tutelage import MetaGPClassifier, evaluate
from tutelage.datasets import make_toy_one
from tutelage.report.evaluation import DemoCase, demo_page, evaluation_page
from tutelage.report.inspection import inspection_page
from tutelage.report.teaching import TaskLesson, lesson_part, lessons_page, teaching_page
from tutelage.teaching import DirichletCategorical, random_impedances, teach

MARKUP = "</title><marquee>R&amp;D"
TASKS = [MARKUP, r"$\frac{1$", "北京 مستشفى", "bell\x07\x00", "long" * 80, "{{ 7 * 7 }}"]


@pytest.fixture(scope="session")
def site():
    """The first task is new to the model, and far from its sources."""
    X, y = make_toy_one(rows_per_task=30, random_state=0)
    X = X.assign(task=np.take(TASKS, X["task"] - 1)).rename(columns={"x1": MARKUP})
    y, new = y.map({0: "$no_$", 1: MARKUP}), X["task"] == MARKUP
    model = MetaGPClassifier(task="task", n_basis=16, context=False, random_state=0)
    evaluation = evaluate(model, X, y, cv=2)
    model.fit(X[~new], y[~new])
    far = X[new].assign(x2=X["x2"] + 100)
    return SimpleNamespace(
        X=X[new], y=y[new], far=far, model=model, evaluation=evaluation, markup=MARKUP
    )


@pytest.fixture(scope="session")
def pages(site):
    chosen = site.model.lesson(site.X, site.y, size=3)
    taught = TaskLesson(MARKUP, chosen, chosen.examples[0], np.ones((2, 3)))
    case = DemoCase(MARKUP, MARKUP, site.evaluation, site.model, site.X)
    learner, target, names = DirichletCategorical([6, 3, 1]), [0.1, 0.3, 0.6], ["a", "$", MARKUP]
    lesson = teach(learner, target, cost=0.3)
    random = random_impedances(learner, target, lesson.size, cost=0.3, draws=20)
    examples = pd.DataFrame({"category": np.take(names, lesson.examples)})
    part = lesson_part(learner, target, lesson, random, examples=examples, names=names)
    return {
        "evaluation": evaluation_page(site.evaluation, name=MARKUP),
        "inspection": inspection_page(site.model, site.far, name=MARKUP),
        "lessons": lessons_page([taught], name=MARKUP),
        "demo": demo_page([case]),
        "teaching": teaching_page(learner, part, name=MARKUP),
    }
