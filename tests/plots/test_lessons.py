import numpy as np
import pytest

from tutelage import plots
from tutelage.teaching import Lesson

LESSON = Lesson(examples=[0, 1], loss=1.0, losses=np.array([2.0, 1.0]), posterior=None)


def test_the_curve_stands_beside_the_median_of_random_ones(ax):
    plots.lesson_curve(LESSON, [[3, 2, 1], [4, 9, 2], [9, 3, 3]], ax=ax)
    chosen, random = (line.get_xydata().tolist() for line in ax.lines)
    assert chosen == [[1, 2], [2, 1]]
    assert random == [[1, 4], [2, 3], [3, 2]]


@pytest.mark.parametrize("finite", [[2.0, 3.0, 1e9], [1.0, 1.0], [4.0], []])
def test_every_finite_impedance_is_in_the_histogram(ax, finite):
    plots.impedances(LESSON, [*finite, np.inf], ax=ax)
    assert sum(bar.get_height() for bar in ax.patches) == len(finite)
    assert ax.lines[0].get_xdata()[0] == LESSON.impedance
