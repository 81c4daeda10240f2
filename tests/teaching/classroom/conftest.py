import numpy as np
import pytest

from tutelage import teaching as t


@pytest.fixture
def make_class(make):
    """A class of three of this kind, the first one's case, and every pupil's loss by SciPy."""

    def build(kind, goal, weights=(3, 1, 2), rows=6):
        case = make(kind, 0, rows)
        # A pupil that has seen some examples has another prior, and the same oracle serves it.
        earlier = make(kind, 0, 8).pool if kind in ("threshold", "concepts") else make(kind, 1).pool
        seen = [case.rows(part, earlier) for part in ([], [0], [1, 2, 3, 4])]
        room = t.Classroom([case.learner.update(part) for part in seen], weights, goal)

        def losses(examples):
            return np.array([case.loss(joined(part, examples)) for part in seen])

        return room, case, losses

    return build


def joined(first, second):
    if isinstance(first, tuple):
        return tuple(map(joined, first, second))
    return np.concatenate([first, second]).astype(first.dtype)


@pytest.fixture(params=["mean", "worst"])
def goal(request):
    return request.param


@pytest.fixture
def combine(goal):
    """The goal by its definition, over a last axis of pupils."""

    def combined(losses, weights=None):
        return np.max(losses, -1) if goal == "worst" else np.average(losses, -1, weights)

    return combined
