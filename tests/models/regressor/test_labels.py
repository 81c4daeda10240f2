"""What a new task's labels do: adapting, streams and lessons."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from tutelage.models.meta_gp.lessons import random_losses


def test_labels_find_a_tasks_level_and_narrow_its_interval(scores):
    X, y = scores.X_new, scores.y_new
    model = scores.model.adapt(X[:20], y[:20])
    truth = 50 + 1.5 * X["dose"] + 3 * (X["ward"] == "east") + 4 * scores.levels[-1]
    assert np.abs(model.predict(X) - truth).mean() < 0.9
    assert np.diff(model.predict_interval(X)).mean() == pytest.approx(3.29 * 2, rel=0.2)


def test_labels_find_a_tasks_rate_whatever_their_exposures(falls):
    X, y = falls.X_new, falls.y_new
    longest = X["years"].nlargest(20).index
    means = X["years"] * np.exp(0.3 + 0.1 * X["dose"] + 0.4 * falls.levels[-1])
    ratios = falls.model.adapt(X.loc[longest], y[longest]).predict(X) / means
    assert np.abs(np.log(ratios)).mean() < 0.1


def test_labels_are_believed_at_a_task_far_from_all_sources(scores):
    X, y = scores.X_new, scores.y_new + 60
    model = scores.model.adapt(X[:20], y[:20])
    lower, upper = model.predict_interval(X[20:]).T
    assert np.abs(model.predict(X[20:]) - y[20:]).mean() < 3.5
    assert y[20:].between(lower, upper).mean() > 0.75


def test_labels_are_believed_at_a_task_with_a_far_higher_rate(falls):
    X, y = falls.X_new.assign(years=falls.X_new["years"] / 200), falls.y_new
    found = falls.model.adapt(X[:20], y[:20]).predict(X[20:])
    assert found.sum() == pytest.approx(y[20:].sum(), rel=0.25)


def test_one_wild_label_among_twenty_is_set_aside(study):
    X, y = study.X_new, study.y_new
    wild = y[:20].mask(np.arange(20) == 3, 10**6)
    clean, found = (study.model.adapt(X[:20], v).predict_interval(X) for v in (y[:20], wild))
    assert np.abs(found - clean).mean() < 0.12 * np.diff(clean).mean()


def test_a_stream_equals_one_call(study):
    X, y, streamed = study.X_new, study.y_new, study.model
    for row in range(6):
        streamed = streamed.adapt(X[row : row + 1], y[row : row + 1])
    assert_allclose(streamed.predict(X), study.model.adapt(X[:6], y[:6]).predict(X), rtol=1e-5)
    assert streamed.diagnose(X)["labels"].tolist() == [6]


def test_equal_features_with_another_exposure_are_another_case(falls):
    row = falls.X_new[:1]
    model = falls.model.adapt(row.assign(years=1.0), [3]).adapt(row.assign(years=2.0), [8])
    assert model.diagnose(row)["labels"].tolist() == [2]


@pytest.mark.parametrize("start", ["blank", "population"])
def test_a_lesson_beats_random_rows(study, start):
    X, y = study.X_new, study.y_new
    lesson = study.model.lesson(X, y, 5, start=start)
    by_chance = random_losses(study.model._lesson_scorer(X, y, 5, start), 5)[:, -1]
    assert lesson.loss < by_chance.min()
    assert lesson.posterior.score(X, y) > 0.7


def test_a_lessons_loss_is_the_divergence_from_its_teacher_to_its_student(scores):
    X, y = scores.X[:30], scores.y[:30]
    lesson = scores.model.lesson(X, y, 3)
    teacher = scores.model._with(scores.model._table, _of_kernel(scores.model._engine))

    def moments(model):
        lower, upper = model.predict_interval(X, 2 * norm.cdf(1) - 1).T
        return (lower + upper) / 2, (upper - lower) / 2

    (m, s), (n, t) = moments(teacher), moments(lesson.posterior)
    divergence = np.log(t / s) + (s**2 + (m - n) ** 2) / (2 * t**2) - 0.5
    assert lesson.loss == pytest.approx(divergence.mean(), rel=1e-3)


def _of_kernel(engine):
    return replace(engine, ensemble=engine.ensemble.of_kernel())
