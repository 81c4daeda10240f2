import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from tutelage import MetaGPClassifier, load

ORDER = ["none", "mild", "severe", "fatal"]


def graded(sites, rows, spread, seed=0):
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(sites), rows)
    X = pd.DataFrame(rng.normal(size=(len(site), 2)), columns=["a", "b"]).assign(site=site)
    latent = X["a"] - 0.5 * X["b"] + np.linspace(-spread, spread, sites)[site]
    cuts = [-np.inf, -1.0, 0.0, 1.5, np.inf]
    chances = pd.DataFrame(np.diff(norm.cdf(cuts - latent.to_numpy()[:, None])), columns=ORDER)
    return X, pd.cut(latent + rng.normal(size=len(X)), cuts, labels=ORDER), chances


@pytest.fixture(scope="module")
def study():
    X, y, chances = graded(8, 100, 1.0)
    return MetaGPClassifier("site", random_state=0).fit(X, y), X, y, chances


def test_on_linear_data_its_cuts_and_slopes_are_statsmodels():
    X, y, _ = graded(1, 2_000, 0.0)
    X = X[["a", "b"]]
    peer = OrderedModel(y, X, distr="probit").fit(method="bfgs", disp=False)
    model = MetaGPClassifier(random_state=0).fit(X, y)
    below = pd.DataFrame(model.predict_proba(X), columns=model.classes_)[ORDER].cumsum(axis=1)
    central = (X.abs() < 1.5).all(axis=1)
    scores = norm.ppf(below[central].iloc[:, :-1])
    found = np.linalg.lstsq(X[central].assign(one=1.0), scores)[0]
    assert_allclose(-found[:2].mean(axis=1), peer.params[:2], atol=0.05)
    assert_allclose(found[2], peer.model.transform_threshold_params(peer.params)[1:-1], atol=0.05)


def test_classes_stay_sorted_and_their_order_is_kept(study, tmp_path):
    model, X, _, chances = study
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.classes_.tolist(), loaded.class_order_.tolist()) == (sorted(ORDER), ORDER)
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert np.abs(model.predict_proba(X) - chances[model.classes_]).mean(axis=None) < 0.03


def test_two_ordered_classes_give_the_binary_model(study):
    _, X, y, _ = study
    X, y = X[:300], pd.Series(np.where(y[:300] > "mild", "bad", "good"))
    ordered = y.astype(pd.CategoricalDtype(["good", "unseen", "bad"], ordered=True))
    plain, found = (MetaGPClassifier("site", random_state=0).fit(X, own) for own in (y, ordered))
    assert_array_equal(found.predict_proba(X), plain.predict_proba(X))


def test_a_site_has_one_effect_and_intervals_that_hold_its_risks(study):
    model, X, _, chances = study
    assert np.corrcoef(model.task_effects_["effect"], np.arange(8))[0, 1] > 0.95
    low, high = np.moveaxis(model.predict_proba_interval(X[::8]), -1, 0)
    truth = chances[model.classes_][::8].to_numpy()
    assert 0.8 < np.mean((low <= truth) & (truth <= high)) < 0.99


def test_a_new_site_is_adapted_explained_and_taught(study, loss):
    model, X, y, _ = study
    X, y = X[700:].assign(site="new"), y[700:].astype(object)
    ask = model.suggest(X, size=20)
    site = model.adapt(X.iloc[ask], y.iloc[ask]).for_task(X)
    assert loss(site, X, y) < 0.95 * loss(model, X, y)
    risk = site.predict_proba(X[:3])[:, list(site.classes_).index("mild")]
    assert_allclose(site.explain(X[:3], label="mild").sum(axis=1), np.log(risk / (1 - risk)))
    lesson = model.lesson(X, y, 6)
    assert lesson.loss < lesson.losses[0] / 2
