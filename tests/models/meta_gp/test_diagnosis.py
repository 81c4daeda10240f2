import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tutelage import MetaGPClassifier
from tutelage.datasets import make_toy_one


def strangers(clinics, rows):
    """Sixty new sites, drawn as the sources were."""
    return clinics([f"n{number}" for number in range(60)], rows, seed=7)[0]


def test_there_is_a_row_for_each_task(model, clinics):
    X = clinics(["s10", "new", None, "s2", "new"], 15, seed=4)[0]
    found = model.diagnose(X)
    assert found.index.tolist() == ["new", "s2", "s10", None]
    assert found["rows"].tolist() == [30, 15, 15, 15]
    assert found["known"].tolist() == [False, True, True, False]
    assert found["closest"].tolist()[1:3] == ["s2", "s10"]
    assert found["calibrated"].all()
    assert_frame_equal(model.diagnose(X.iloc[::-1, ::-1]), found, atol=1e-4)
    assert_frame_equal(model.diagnose(X[X["site"] == "new"]), found[:1], atol=1e-4)


@pytest.mark.parametrize("rows", [1, 10, 100])
def test_few_ordinary_tasks_are_novel(model, clinics, rows):
    assert model.diagnose(strangers(clinics, rows))["novel"].mean() <= 0.12


@pytest.mark.parametrize("rows", [10, 100])
@pytest.mark.parametrize("column", ["dose", "weight", "seen"])
def test_a_shift_of_ten_deviations_in_one_column_is_novel_and_named(model, clinics, rows, column):
    X = strangers(clinics, rows)[: 10 * rows]
    found = model.diagnose(X.assign(**{column: X[column] - 10 * X[column].std()}))
    assert found["novel"].all()
    assert {differs[0] for differs in found["differs"]} == {column}


@pytest.mark.parametrize(
    "change", [{"weight": np.nan}, {"seen": None}, {"ward": "annex"}, {"dose": 1e299}], ids=str
)
def test_an_empty_column_a_new_category_or_a_wild_unit_is_novel_and_named(model, new, change):
    found = model.diagnose(new[0].assign(**change)).loc["new"]
    assert found["novel"]
    assert found["differs"][0] in change


def test_one_wild_cell_does_not_make_a_task_novel(model, new):
    X = new[0]
    found = model.diagnose(X.assign(weight=X["weight"].mask(X.index == 0, 1e9))).loc["new"]
    assert not found["novel"]


def test_no_column_is_named_for_a_task_that_is_not_novel(model, new):
    X = new[0]
    shifted = pd.concat(model.diagnose(X.assign(dose=X["dose"] + s)) for s in np.arange(0, 6, 0.25))
    assert shifted["novel"].nunique() == 2
    assert shifted["differs"].map(bool).tolist() == shifted["novel"].tolist()


def test_a_change_of_shape_alone_is_novel():
    """Each column keeps its very values. Only how the two are paired changes."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=1300)
    X = pd.DataFrame({"task": np.arange(1300) // 100, "a": x, "b": x + 0.2 * rng.normal(size=1300)})
    model = MetaGPClassifier("task", n_basis=8, random_state=0).fit(X[:1200], x[:1200] > 0)
    usual = X[1200:].sort_values("a")
    crossed = usual.assign(b=usual["b"].to_numpy()[::-1])
    assert model.diagnose(usual)["novel"].tolist() == [False]
    assert model.diagnose(crossed)["novel"].tolist() == [True]


def test_novelty_grows_with_the_shift(model, new):
    X = new[0]
    scores = [model.diagnose(X.assign(dose=X["dose"] + s))["novelty"].item() for s in (0, 2, 5, 9)]
    assert scores == sorted(scores)
    assert scores[0] < 1 < scores[2]


def test_the_closest_sources_are_of_the_same_cluster(toy):
    X, _ = make_toy_one(rows_per_task=200, random_state=1)
    found = toy.diagnose(X.assign(task=X["task"] + 100))
    for cluster, task in (({"1", "2", "3"}, "101"), ({"4", "5", "6"}, "106")):
        assert {found.loc[task, "closest"], *found.loc[task, "also_close"]} <= cluster


@pytest.mark.parametrize("sites", [["a"], ["a", "b"], ["a", "b", "c"]], ids=len)
def test_few_sources_flag_only_the_blatant_and_say_so(clinics, sites):
    # So few sources set a limit that varies much from draw to draw.
    models = [
        MetaGPClassifier("site", random_state=0).fit(*clinics(sites, 50, seed=seed))
        for seed in range(4)
    ]
    X = strangers(clinics, 50)[:1000]
    ordinary, shifted = (
        pd.concat([model.diagnose(rows) for model in models])
        for rows in (X, X.assign(dose=X["dose"] + 10))
    )
    assert not ordinary["calibrated"].any()
    assert ordinary["novel"].mean() <= 1 / max(len(sites) + 1, 3)
    assert shifted["novel"].all()
