"""Tasks within parents. The oracle is the mixed model of balanced data, in closed form."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import tutelage
from tutelage import MetaGPClassifier, MetaGPRegressor, MetaGPSurvival, plots
from tutelage.preprocessing.tasks import joined_path, lineage, read_task_ids, split_path

LEVELS = ["region", "store"]
REGIONS, STORES, ROWS = 24, 4, 10
KINDS = ["number", "count", "two", "three", "ordered", "time"]


@cache
def stores():
    rng, store = np.random.default_rng(0), np.arange(REGIONS * STORES).repeat(ROWS)
    X = pd.DataFrame({"region": store // STORES, "store": store % STORES})
    X["x"] = rng.normal(size=len(X))
    regions = rng.normal(0, 1.5, REGIONS)
    return X, regions, regions[X["region"]] + rng.normal(0, 0.6, len(X))[store] + X["x"]


@cache
def fitted(kind):
    (X, _, latent), rng = stores(), np.random.default_rng(1)
    noisy = latent + rng.normal(size=len(X))
    model = MetaGPClassifier()
    if kind == "number":
        model, y = MetaGPRegressor(), noisy
    elif kind == "count":
        model, y = MetaGPRegressor(family="count"), pd.Series(rng.poisson(np.exp(latent / 2 + 1)))
    elif kind == "time":
        times = np.exp(-noisy / 2)
        model, y = MetaGPSurvival(), pd.DataFrame({"time": times.clip(upper=2), "event": times < 2})
    elif kind == "three":
        chances = softmax(np.outer(latent, [-1, 0, 1]), axis=1)
        y = pd.Series((rng.random((len(X), 1)) > chances.cumsum(axis=1)).sum(axis=1))
    elif kind == "ordered":
        y = pd.Series(pd.Categorical(np.digitize(noisy, [-1, 1]), ordered=True))
    else:
        y = noisy > 0
    return model.set_params(task=LEVELS, random_state=0).fit(X, y), y


def high(model, X):
    """What rises with the latent value."""
    return model.predict_proba(X)[:, -1] if hasattr(model, "classes_") else model.predict(X)


def new_stores(regions=range(REGIONS), store="new"):
    return pd.DataFrame({"region": regions, "store": store, "x": 0.0})


def anova():
    """The regions' and stores' means, and the three variances, from the mean squares."""
    X, y = stores()[0], fitted("number")[1]
    within = (X["x"], y)
    x, centred = (
        part - part.groupby([X["region"], X["store"]]).transform("mean") for part in within
    )
    cells = (y - X["x"] * (x @ centred) / (x @ x)).to_numpy().reshape(REGIONS, STORES, ROWS)
    means = cells.mean(axis=2)
    rows, among = cells.var(axis=2, ddof=1).mean(), means.var(axis=1, ddof=1).mean()
    return means, (means.mean(axis=1).var(ddof=1) - among / STORES, among - rows / ROWS, rows)


def test_variances_effects_and_predictions_are_the_mixed_models():
    model, (means, (region, store, row)) = fitted("number")[0], anova()
    effects, grand = model.task_effects_, means.mean()
    assert_allclose(list(effects.attrs["deviations"].values()), np.sqrt([region, store]), rtol=0.1)
    kept = region / (region + (store + row / ROWS) / STORES)
    regions = kept * (means.mean(axis=1) - grand)
    own = store / (store + row / ROWS) * (means - grand - regions[:, None])
    assert_allclose(effects.query("level == 'region'")["effect"], regions, atol=0.2)
    assert_allclose(effects.query("level == 'store'")["effect"], own.ravel(), atol=0.2)
    assert_allclose(model.predict(new_stores()), grand + regions, atol=0.2)
    known = model.predict(new_stores(store=0))
    assert_allclose(known, grand + regions + own[:, 0], atol=0.25)
    near, far = (np.diff(model.predict_interval(new_stores(ids))) / 3.29 for ids in ([1], [-1]))
    assert near == pytest.approx(np.sqrt(row + store + region * (1 - kept)), rel=0.08)
    assert far == pytest.approx(np.sqrt(row + store + region), rel=0.08)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_task_borrows_from_its_parent(kind):
    model, truth = fitted(kind)[0], stores()[1]
    found = pd.Series(high(model, new_stores()))
    assert found.corr(pd.Series(truth), method="spearman") > 0.85
    assert_allclose(high(model, new_stores(store=None)), found)
    effects = model.task_effects_.query("level == 'region'")["effect"].to_numpy()
    assert np.corrcoef(effects.reshape(REGIONS, -1)[:, -1], truth)[0, 1] > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_labels_of_one_task_inform_its_siblings(kind):
    (model, y), (X, truth, _) = fitted(kind), stores()
    best = X["region"] == truth.argmax()
    adapted = model.adapt(X[best].assign(region="abroad"), y[best])
    sibling, stranger, twin = high(adapted, new_stores(["abroad", "other", truth.argmax()]))
    assert abs(sibling - twin) < 0.25 * (twin - stranger)


def test_labels_of_a_new_task_move_a_known_sibling_less_than_a_new_one():
    model = fitted("number")[0]
    asked = new_stores([0, 0, 1], [0, "next", 0])
    labelled = new_stores([0] * 20)
    adapted = model.adapt(labelled, model.predict(labelled) + 1.5)
    known, new, elsewhere = adapted.predict(asked) - model.predict(asked)
    assert abs(elsewhere) < 0.01 < known < new / 2 < 0.25


@pytest.mark.parametrize("kind", KINDS)
def test_a_rows_answer_is_its_own_and_is_saved_and_fixed(kind, tmp_path):
    (model, y), X = fitted(kind), stores()[0]
    model = model.adapt(X[:10].assign(store="read"), y[:10])
    rows = new_stores([0, 0, 0, 1, 1, "far", None], [0, "read", "new", "new", None, 0, None])
    together = high(model, rows)
    assert_allclose([high(model, rows[k : k + 1])[0] for k in range(len(rows))], together)
    model.save(tmp_path / "a.tutelage")
    loaded = tutelage.load(tmp_path / "a.tutelage")
    assert loaded.task == LEVELS
    assert_array_equal(high(loaded, rows), together)
    for k in (0, 2, 4):
        row = rows[k : k + 1]
        model.for_task(row).save(tmp_path / "b.tutelage")
        fixed = tutelage.load(tmp_path / "b.tutelage")
        assert high(fixed, row[["x"]]) == pytest.approx(together[k], rel=1e-3)
        assert sum("/" in task for task in fixed.tasks_) == (k == 0)
        label = {"label": 2} if kind in ("three", "ordered") else {}
        assert_allclose(fixed.explain(row, **label), model.explain(row, **label), atol=1e-3)


def test_an_explanation_has_a_column_for_each_level():
    model, rows = fitted("number")[0], new_stores([3, 3, "far"], [1, "new", 1])
    parts, effects = model.explain(rows), model.task_effects_["effect"]
    assert list(parts) == ["x", "region", "task", "baseline"]
    assert_allclose(parts.sum(axis=1), model.predict(rows), atol=1e-6)
    assert_allclose(parts["region"], [effects["3"], effects["3"], 0], atol=0.05)
    assert_allclose(parts["task"], [effects["3 / 1"], 0, 0], atol=0.1)


def test_each_level_has_its_own_forest():
    effects = fitted("two")[0].task_effects_
    assert effects.index[:3].tolist() == ["0", "0 / 0", "0 / 1"]
    assert effects.loc["0", "rows"] == STORES * ROWS
    outer, inner = (plots.task_effects(effects, level=level) for level in LEVELS)
    assert [len(ax.collections[1].get_offsets()) for ax in (outer, inner)] == [24, 96]
    assert "from its region" in inner.get_xlabel()


def test_three_levels_each_add_their_variance():
    rng, room = np.random.default_rng(2), np.arange(240).repeat(5)
    X = pd.DataFrame(
        {"a": room // 12, "b": room // 3 % 4, "c": room % 3, "x": rng.normal(size=1200)}
    )
    y = rng.normal(0, 2, 20)[X["a"]] + rng.normal(0, 1.2, 80)[room // 3] + rng.normal(0, 0.5, 1200)
    model = MetaGPRegressor(list("abc"), random_state=0).fit(X, y + rng.normal(0, 0.6, 240)[room])
    assert_allclose(
        list(model.task_effects_.attrs["deviations"].values()), [2, 1.2, 0.6], rtol=0.25
    )
    rows = pd.DataFrame({"a": [0, 0, 0, -1], "b": [0, 0, -1, 0], "c": [0, -1, 0, 0], "x": 0.0})
    assert_allclose(
        np.diff(model.predict_interval(rows))[:, 0] / 3.29, [0.55, 0.87, 1.6, 2.5], rtol=0.2
    )


def test_one_level_in_a_list_is_the_model_of_one_column():
    X, y = stores()[0][:200].drop(columns="store"), fitted("two")[1][:200]
    plain, listed = (MetaGPClassifier(t, random_state=0).fit(X, y) for t in ("region", ["region"]))
    assert_array_equal(listed.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize("ids", [("a / b", "c"), ("a", "b / c"), ("a /", "/ b"), ("//", "1/2")])
def test_no_two_paths_read_the_same(ids):
    (path,) = read_task_ids(pd.DataFrame([ids], columns=LEVELS), LEVELS).names
    assert split_path(path, 2) == list(ids)
    assert lineage(path) == [joined_path(ids[:1]), path]


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        (["region", "store", "x", "y"], {}, "at most 3 levels"),
        (["region", "region"], {}, "twice"),
        (LEVELS, {"region": None}, "'region' is empty in rows 0, 1.*whole path"),
        (LEVELS, {"store": None}, "'store' has no task id in rows 0, 1"),
    ],
)
def test_bad_levels_are_refused(task, change, message):
    with pytest.raises(ValueError, match=message):
        MetaGPRegressor(task).fit(stores()[0].assign(**change), stores()[2])


def test_rows_to_predict_need_every_level():
    model = fitted("number")[0]
    with pytest.raises(ValueError, match="no task column 'region'"):
        model.predict(new_stores().drop(columns="region"))
    with pytest.raises(
        ValueError, match="fixed for the task '0 / 1', but column 'region' holds '2'"
    ):
        model.for_task(new_stores([0], 1)).predict(new_stores([2], 1))


@pytest.mark.parametrize("kind", ["number", "count", "two", "ordered", "time"])
def test_a_parents_effect_has_the_true_sign_and_lies_within_its_interval(kind):
    effects = fitted(kind)[0].task_effects_
    assert ((effects["low"] < effects["effect"]) & (effects["effect"] < effects["high"])).all()
    assert 0 < effects.attrs["deviations"]["store"] < effects.attrs["deviations"]["region"]
    assert np.corrcoef(effects.query("level == 'region'")["effect"], stores()[1])[0, 1] > 0.85
