"""Small known sites, twins of a source, and sites that change."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tutelage import MetaGPClassifier, MetaGPRegressor


def test_a_small_sites_id_does_no_harm_and_its_effect_is_shrunk(loss):
    rng, site = np.random.default_rng(1), np.repeat(np.arange(100), 30)
    X, truth = pd.DataFrame(rng.normal(size=(3000, 6))).add_prefix("x"), rng.normal(0, 0.4, 100)
    y, seen = rng.random(3000) < expit(0.7 * X.x0 + 0.5 * X.x1 + truth[site]), X.index % 30 < 8
    X["site"] = site
    model = MetaGPClassifier("site", random_state=0).fit(X[seen], y[seen])
    hidden = loss(model, X[~seen].assign(site=None), y[~seen])
    assert loss(model, X[~seen], y[~seen]) < 1.005 * hidden
    assert np.std(model.task_effects_["effect"] - truth) < truth.std()


def camp(name, centre, rng, rows=150):
    a, b = rng.normal(size=(2, rows))
    return pd.DataFrame({"site": name, "a": a + centre, "b": b}), pd.Series((b > 0) == (centre < 0))


@pytest.mark.parametrize("seed", range(3))
def test_a_twin_of_one_of_two_opposed_sources_is_predicted_as_that_source(seed):
    rng = np.random.default_rng(seed)
    X, y = map(pd.concat, zip(camp("left", -1, rng), camp("right", 1, rng), strict=True))
    model, (twin, labels) = MetaGPClassifier("site", random_state=0).fit(X, y), camp("new", 1, rng)
    assert model.adapt(twin).score(twin, labels) > 0.93
    # One row shows its camp with the chance cdf(1), which is 0.84.
    assert model.score(twin.assign(site=None), labels) > 0.75


def test_looking_like_sources_that_all_look_alike_is_no_sign_of_a_twin():
    rng = np.random.default_rng(0)
    X, y = map(pd.concat, zip(*(camp(name, 1, rng) for name in "abc"), strict=True))
    model = MetaGPClassifier("site", random_state=0).fit(X, y)
    gate = model._engine.ensemble.gate
    values = (model.schema_.read(camp("new", centre, rng)[0]) for centre in (1, 2.5))
    alike, far = map(model._table.encoder, values)
    assert gate.twinned(alike)[0] == pytest.approx(1 / 4, abs=0.05)
    assert gate.twinned(far)[0] < 0.01


def test_a_known_source_that_opposes_the_rest_is_not_inverted():
    rng = np.random.default_rng(0)
    parts = camp("a", -2, rng), camp("b", -2, rng), camp("odd", 2, rng)
    model = MetaGPClassifier("site", random_state=0).fit(*map(pd.concat, zip(*parts, strict=True)))
    assert model.score(*camp("odd", 2, rng)) > 0.93


@pytest.fixture(scope="module", params=[0.0, 15.0], ids=["stores alike", "stores apart"])
def sales(request):
    rng, store = np.random.default_rng(0), np.repeat(np.arange(8), 150)
    X = pd.DataFrame({"store": store, "x": rng.normal(size=len(store))})
    y = 100 + rng.normal(0, request.param, 8)[store] + 5 * X["x"] + rng.normal(0, 5, len(X))
    earlier = X.index % 150 < 80
    model = MetaGPRegressor("store", random_state=0).fit(X[earlier], y[earlier])
    return model, X[80:150], y[80:150]


@pytest.mark.parametrize("jump", [0, 15, 40, -400])
@pytest.mark.parametrize("store", [0, "new"])
def test_twenty_labels_find_a_sites_new_level(sales, store, jump):
    model, X, y = sales
    X, y = X.assign(store=store), y + jump
    adapted = model.adapt(X[:20], y[:20])
    assert (y[20:] - adapted.predict(X[20:])).mean() == pytest.approx(0, abs=3.5)
    assert y[20:].between(*adapted.predict_interval(X[20:]).T).mean() > 0.75


@pytest.mark.parametrize("labels", [1, 6])
def test_one_wild_label_is_no_change(sales, labels):
    model, X, y = sales
    adapted = model.adapt(X[:labels], [1e5, *y[1:labels]])
    assert np.abs(adapted.predict_quantiles(X, [0.5]) - model.predict_quantiles(X, [0.5])).max() < 2


def shops(seed, count=8, rows=150):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(
        {"shop": np.arange(count).repeat(rows), "x": rng.normal(size=count * rows)}
    )


@pytest.mark.parametrize("shop", [3, "new"])
def test_labels_overturn_a_slope_that_all_sources_share(shop):
    rng, X = shops(0)
    numbers = MetaGPRegressor("shop", random_state=0).fit(X, rng.normal(3 * X["x"]))
    classes = MetaGPClassifier("shop", random_state=0).fit(X, rng.logistic(2 * X["x"]) > 0)
    X = X[:200].assign(shop=shop)
    site = numbers.adapt(X[:60], rng.normal(-3 * X["x"][:60]))
    assert np.polyfit(X["x"], site.predict(X), 1)[0] == pytest.approx(-3, abs=0.4)
    site = classes.adapt(X, rng.logistic(-2 * X["x"]) > 0)
    assert np.abs(site.predict_proba(X)[:, 1] - expit(-2 * X["x"])).mean() < 0.07


def test_labels_show_that_a_site_has_become_noisier():
    rng, X = shops(1)
    model = MetaGPRegressor("shop", random_state=0).fit(X, rng.normal(X["x"]))
    X = X.assign(shop=3)
    y = rng.normal(X["x"], 6)
    low, high = model.adapt(X[:60], y[:60]).predict_interval(X[60:]).T
    assert np.mean((low <= y[60:]) & (y[60:] <= high)) == pytest.approx(0.9, abs=0.1)
