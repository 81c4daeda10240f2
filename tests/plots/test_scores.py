import numpy as np
import pytest

from tutelage import plots
from tutelage.plots.canvas import list_size


def test_each_of_139_tasks_is_named_beside_its_own_scores(ax, line, validated):
    result = validated([30] * 139)
    ax.figure.set_size_inches(list_size(139))
    plots.task_scores(result, score="auc", ax=ax)
    ax.figure.draw_without_rendering()
    tasks = [label.get_text() for label in ax.get_yticklabels()]
    assert set(tasks) == set(map(str, range(139)))
    for label, method in [("the model", "mixture"), ("pooled GP", "pooled GP")]:
        assert list(line(label).get_xdata()) == [result.by_task["auc"][t, method] for t in tasks]


def test_an_unknown_score_is_refused(ax, validated):
    with pytest.raises(ValueError, match=r"'log_loss'.*not 'f1'"):
        plots.task_scores(validated([20] * 2), score="f1", ax=ax)


def test_differences_draw_every_interval_but_the_models_own(ax, validated):
    result = validated([20, 50, 90])
    plots.differences(result, ax=ax)
    ends = result.summary[["difference_low", "difference_high"]].iloc[1:]
    np.testing.assert_array_equal(np.array(ax.collections[0].get_segments())[:, :, 0], ends)
