"""No figure is of a task of under five rows, and none such follows from the others."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutelage import MetaGPClassifier, combine, validate
from tutelage.datasets import make_toy_one
from tutelage.evaluation.tables import merge_small_tasks
from tutelage.report.evaluation import evaluation_page


@pytest.fixture(scope="module")
def model():
    X, y = make_toy_one(rows_per_task=20, random_state=0)
    return MetaGPClassifier("task", n_basis=8, random_state=0).fit(X, y)


@pytest.fixture
def validated(model, monkeypatch):
    """Every row gets one risk, so moving an event shows only in the totals of the two tasks."""
    monkeypatch.setattr(
        MetaGPClassifier, "predict_proba", lambda _, X: np.tile([0.75, 0.25], (len(X), 1))
    )

    def run(sizes, events, prefix="t"):
        tasks = [f"{prefix}{task}" for task in np.arange(len(sizes)).repeat(sizes)]
        X = pd.DataFrame({"task": tasks, "x1": 1.0, "x2": 1.0})
        return validate(model, X, np.isin(X.index, events) * 1, pos_label=1)

    return run


@pytest.mark.parametrize(
    ("sizes", "events", "moved", "withheld"),
    [
        ([3, 3, 40, 50], [0, 10, 11, 60], [3, 10, 11, 60], ["t0", "t1"]),
        ([3, 20, 40, 50], [0, 10, 30, 80], [9, 10, 30, 80], ["t0", "t1"]),
        ([1, 2, 20, 40], [0, 1, 10, 30], [8, 9, 10, 30], ["t0", "t1", "t2"]),
        ([3, 40], [0, 10], [9, 10], ["t0", "t1"]),
    ],
)
def test_nothing_that_leaves_shows_a_small_tasks_events(
    validated, tmp_path, sizes, events, moved, withheld
):
    outputs = []
    for labels in (events, moved):
        result = validated(sizes, labels)
        result.save_summary(tmp_path / "s.json")
        groups = json.loads((tmp_path / "s.json").read_text())["groups"]
        figures = pd.DataFrame([group["figures"]["mixture"] for group in groups], dtype=float)
        outputs.append((repr(result), figures, result.by_task, result.heterogeneity))
    assert outputs[0][0] == outputs[1][0]
    for one, other in zip(outputs[0][1:], outputs[1][1:], strict=True):
        pd.testing.assert_frame_equal(one, other)
    own = result.by_task.xs("mixture", level="method")
    assert own["rows"].tolist() == sizes
    assert own.index[own.drop(columns=["rows", "weight"]).isna().all(axis=1)].tolist() == withheld
    assert f"{len(events)} rows had class 1" in result.findings[1]
    assert result.heterogeneity["tasks"]["mixture", "observed_expected"] == len(sizes)
    assert "have no figures of their own" in evaluation_page(result)


def test_small_tasks_with_no_event_are_not_given_away_by_a_total_of_none(validated):
    observed = validated([3, 4, 20, 40], [10, 30]).by_task["observed"][:, "mixture"]
    np.testing.assert_array_equal(observed, [np.nan, np.nan, np.nan, 1])


def test_tasks_that_are_all_small_still_give_an_interval(validated):
    result = validated([2] * 300, np.flatnonzero(np.random.default_rng(0).random(600) < 0.5))
    assert result.by_task["observed"].isna().all()
    _, low, high = result.heterogeneity.loc["mixture"].loc["observed_expected"].iloc[:3]
    assert 1.6 < low < 2 < high < 2.4


def test_a_site_of_three_rows_sends_its_name_and_no_figure(validated, tmp_path):
    paths = [tmp_path / "tiny.json", tmp_path / "others.json"]
    texts = []
    for events in ([0], []):
        tiny = validated([3], events, "tiny")
        tiny.save_summary(paths[0])
        texts.append((paths[0].read_text(), evaluation_page(tiny), repr(tiny)))
    assert texts[0] == texts[1]
    validated([20, 30], [0, 25]).save_summary(paths[1])
    combined = combine(paths)
    assert "'tiny0' could not be scored" in " ".join(combined.notes)
    pd.testing.assert_frame_equal(combined.summary, combine(paths[1:]).summary)
    with pytest.raises(ValueError, match="too few rows"):
        combine(paths[:1])


@given(seed=st.integers(0, 999), tasks=st.integers(5, 200), risk=st.sampled_from([0.01, 0.3]))
def test_a_small_task_is_always_in_a_group_of_enough_rows_that_differ(seed, tasks, risk):
    rng = np.random.default_rng(seed)
    sizes = np.append(rng.geometric(0.3, tasks), 30)
    events = np.append(rng.binomial(sizes[:-1], risk), 10)
    groups = merge_small_tasks(sizes, 1.0 * (events == sizes), 1.0 * (events > 0))
    rows, totals = np.bincount(groups, sizes), np.bincount(groups, events)
    small = groups[sizes < 5]
    assert rows.min() >= 5
    assert ((totals[small] > 0) & (totals[small] < rows[small])).all()


def test_nothing_that_leaves_shows_a_merged_tasks_weight(model, tmp_path):
    """The same total is shared out in two ways, among rows that are alike."""
    sizes = [1] * 8 + [20]
    X = pd.DataFrame({"task": np.arange(10, 19).repeat(sizes), "x1": 1.0, "x2": 1.0})
    y, weights = X.index % 2, np.append([0.625, 0.75, 1.125, 1.375, 1.25, 0.5, 1.5, 2], [2] * 20)
    found = []
    for own in (weights, np.append(np.roll(weights[:8], 2), weights[8:])):
        result = validate(model, X, y, sample_weight=own, pos_label=1)
        result.save_summary(tmp_path / "s.json")
        groups = json.loads((tmp_path / "s.json").read_text())["groups"]
        found.append([(group["tasks"], group["weight"]) for group in groups])
        for each in (result, combine(tmp_path / "s.json")):
            np.testing.assert_array_equal(each.by_task["weight"][:, "mixture"], [np.nan] * 8 + [40])
            assert each.study.tasks["weight"][:8].nunique() == 1
    assert found[0] == found[1]
    assert [weight for _, weight in found[0]] == [40, weights[:8].sum()]
