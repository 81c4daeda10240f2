from dataclasses import replace

import numpy as np
import pytest

from tutelage import plots


@pytest.mark.parametrize(
    ("positive", "truth"), [("ill", lambda p: 2 * p), ("well", lambda p: 2 * p - 1)]
)
def test_calibration_shows_which_method_is_right(ax, line, validated, positive, truth):
    plots.calibration(validated([2000] * 5, pos_label=positive), ax=ax)
    assert ax.get_xlabel() == f"probability given to class {positive}"
    predicted, observed = line("the model").get_data()
    np.testing.assert_allclose(observed, predicted, atol=0.04)
    predicted, observed = line("pooled GP").get_data()
    np.testing.assert_allclose(observed, truth(predicted), atol=0.04)


def test_the_decision_curve_is_the_weighted_net_benefit(ax, line, validated):
    result = validated([30, 40], weights=np.arange(70) % 3)
    plots.decision_curve(result, ax=ax)
    ill, risks = result.labels == "ill", result.probabilities["mixture"]["ill"]
    for label, given in [("the model", risks), ("treat all", 1)]:
        for t, benefit in line(label).get_xydata()[::40]:
            gains = np.where(ill, 1, -t / (1 - t)) * (given >= t)
            assert benefit == pytest.approx(np.average(gains, weights=result.weights))


def test_a_decision_curve_needs_a_positive_class(ax, validated):
    with pytest.raises(ValueError, match="pos_label"):
        plots.decision_curve(replace(validated([20] * 2), pos_label=None), ax=ax)
