from itertools import combinations, product

import numpy as np
import pytest

from tutelage import teaching as t


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize(("target", "c"), list(product([0.03, 0.31, 0.5, 0.9], [0.05, 0.3, 2])))
def test_a_threshold_beats_every_set_on_a_grid(target, c, size):
    grid = np.unique([*np.linspace(0, 1, 41), target, target - 1e-9])
    x = np.array(list(combinations(grid, size)))
    widths = np.where(x >= target, x, 1).min(axis=1) - np.where(x < target, x, 0).max(axis=1)
    best = np.min(np.log(widths) + c / np.diff(x).min(axis=1))
    lesson = t.teach(t.Threshold(), target, effort=t.Separation(c), size=size)
    assert best - 0.25 < lesson.impedance <= best + 1e-9
    assert 0 <= lesson.examples[0].min() < lesson.examples[0].max() <= 1


def test_near_an_end_two_points_on_one_side_beat_a_shifted_pair():
    lesson = t.teach(t.Threshold(), 0.02, effort=t.Separation(0.1))
    assert lesson.examples[0] == pytest.approx([0.02, 1])
    assert lesson.impedance == pytest.approx(np.log(0.02) + 0.1 / 0.98)
    shifted = t.impedance(t.Threshold(), 0.02, ([0, 0.1], [-1, 1]), effort=t.Separation(0.1))
    assert lesson.impedance < shifted == pytest.approx(np.log(0.1) + 1)
