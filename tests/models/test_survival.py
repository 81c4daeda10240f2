import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv

import tutelage
from tutelage import MetaGPSurvival

TIMES = [2.0, 5.0, 10.0]


def cohort(rows=900, sites=6, effect=0.8, other=0.0, seed=0):
    """Exponential times. Odd sites lose their rows four times as fast."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"site": np.arange(rows) % sites, "x": rng.normal(size=rows)})
    ends = rng.exponential(size=(3, rows)) / [
        np.where(X["site"] % 2, 0.12, 0.03),
        0.1 * np.exp(effect * X["x"]),
        np.full(rows, other + 1e-12),
    ]
    events = np.array([0, "relapse", "death"], dtype=object) if other else np.arange(3)
    return X, pd.DataFrame({"time": ends.min(axis=0), "event": events[ends.argmin(axis=0)]})


def fitted(X, y, **options):
    return MetaGPSurvival(task="site", random_state=0, **options).fit(X, y)


def step(times, values, at):
    return values[np.searchsorted(times, at, "right") - 1]


@pytest.fixture(scope="module")
def plain():
    X, y = cohort()
    return X, y, fitted(X, y)


@pytest.fixture(scope="module")
def competing():
    X, y = cohort(other=0.05)
    return X, y, fitted(X, y)


@pytest.mark.parametrize("rounding", [lambda t: t, lambda t: 4 * np.floor(t / 4)])
def test_with_nothing_to_learn_from_the_curve_is_kaplan_meiers(rounding):
    X, y = cohort(effect=0.0)
    y["time"] = rounding(y["time"])  # the second has heavy ties, and many times of zero
    at = [0.0, 1.0, 4.0, 7.0, 12.0, 20.0]
    times, spared = kaplan_meier_estimator(y["event"] == 1, y["time"])
    expected = 1 - step(np.append(-1, times), np.append(1, spared), at)
    risks = fitted(X.assign(x=1.0), y).predict_risk(X.assign(x=1.0), at)
    np.testing.assert_allclose(risks.mean(axis=0), expected, atol=0.02)


def test_censoring_that_depends_on_the_site_biases_no_risk(plain):
    X, _, model = plain
    truth = 1 - np.exp(-0.1 * np.outer(np.exp(0.8 * X["x"]), TIMES))
    errors = model.predict_risk(X, TIMES) - truth
    assert np.abs(pd.DataFrame(errors).groupby(X["site"] % 2).mean()).max().max() < 0.04
    assert np.abs(errors).mean() < 0.04
    low, high = np.moveaxis(model.predict_risk_interval(X, TIMES), -1, 0)
    assert ((low <= truth) & (truth <= high)).mean() > 0.8
    assert (high - low).mean() < 0.25


@pytest.mark.parametrize(
    ("link", "noise", "sites"),
    [
        ("cloglog", stats.gumbel_l, 10),
        ("cloglog", stats.gumbel_l, 300),
        ("logit", stats.logistic(0, 0.7), 10),
        ("probit", stats.norm, 10),
    ],
)
def test_it_finds_the_link_and_its_intervals_hold_the_risks_early_and_late(link, noise, sites):
    rng, at = np.random.default_rng(0), np.array([0.1, 0.5, 3.0])
    X = pd.DataFrame({"site": np.arange(3000) % sites, "x": rng.normal(size=3000)})
    effects = X["x"].to_numpy() + rng.normal(0, 0.3, sites)[X["site"]]
    times, ends = np.exp(noise.rvs(size=3000, random_state=rng) - effects), rng.uniform(0, 6, 3000)
    model = fitted(X, pd.DataFrame({"time": np.minimum(times, ends), "event": times < ends}))
    true = noise.cdf(np.log(at) + effects[:300, None])
    low, high = np.moveaxis(model.predict_risk_interval(X[:300], at), -1, 0)
    is_held = np.abs(true - np.clip(true, low, high)) < 0.005  # to which a link is right
    assert model.link_ == link
    assert is_held.mean(axis=0).min() > 0.8


def test_causes_follow_aalen_johansen_rise_and_sum_to_any_event(competing):
    X, y, model = competing
    codes = y["event"].map({0: 0, "death": 1, "relapse": 2}).to_numpy(int)
    times, expected = cumulative_incidence_competing_risks(codes, y["time"])
    grid = np.linspace(0, 20, 81)
    each = [model.predict_risk(X, grid, cause=cause) for cause in model.causes_]
    for risks, curve in zip(each, expected[1:], strict=True):
        assert np.diff(risks).min() >= -1e-12
        np.testing.assert_allclose(risks.mean(axis=0)[4:], step(times, curve, grid[4:]), atol=0.025)
    np.testing.assert_allclose(sum(each), model.predict_risk(X, grid))
    assert model.event_counts_.tolist() == np.bincount(codes)[1:].tolist()


def test_causes_that_tie_follow_aalen_johansen():
    X, y = cohort(effect=0.0, other=0.05)
    y["time"] = np.ceil(y["time"] / 5)
    codes = y["event"].map({0: 0, "death": 1, "relapse": 2}).to_numpy(int)
    expected = cumulative_incidence_competing_risks(codes, y["time"])[1][2, :3]
    risks = fitted(X, y).predict_risk(X, [1, 2, 3], cause="relapse")
    np.testing.assert_allclose(risks.mean(axis=0), expected, atol=0.01)


def test_neither_the_unit_nor_the_form_of_y_matters(plain):
    X, y, model = plain
    other = fitted(X, Surv.from_arrays(y["event"], y["time"] * 365.25, "dead", "days"))
    days = other.predict_risk(X, np.multiply(TIMES, 365.25))
    np.testing.assert_allclose(days, model.predict_risk(X, TIMES), atol=1e-3)


def test_the_score_is_harrells_concordance(plain):
    X, y, model = plain
    X, y = X.round(1), y.assign(time=y["time"].round())
    expected = concordance_index_censored(y["event"] == 1, y["time"], model.predict(X), 0)[0]
    assert model.score(X, y) == pytest.approx(expected)
    weights = np.arange(len(X)) % 3
    copies = X.index.repeat(weights)
    assert model.score(X, y, weights) == pytest.approx(model.score(X.loc[copies], y.loc[copies]))


def test_a_site_with_no_events_has_the_lowest_risk():
    X, y = cohort(400)
    y.loc[X["site"] == 2, "event"] = 0
    effects = fitted(X, y).task_effects_["effect"]
    assert effects.idxmin() == "2"


def test_a_case_is_updated_by_its_id_as_follow_up_goes_on(competing, tmp_path):
    model = competing[2]
    X, later = cohort(60, other=0.4, seed=1)
    X, ids = X.assign(site="new"), np.arange(60)
    early = later.assign(
        time=later["time"].clip(upper=1), event=later["event"].mask(later["time"] > 1, 0)
    )
    model.adapt(X, early, ids=ids).save(tmp_path / "model")
    updated = tutelage.load(tmp_path / "model").adapt(X, later, ids=ids)
    risks = updated.predict_risk(X, TIMES, cause="death")
    np.testing.assert_allclose(
        risks, model.adapt(X, later).predict_risk(X, TIMES, cause="death"), atol=1e-4
    )
    assert risks.mean() > model.predict_risk(X, TIMES, cause="death").mean() + 0.1
    fixed = updated.for_task(X).predict_risk(X[["x"]], TIMES, cause="death")
    np.testing.assert_allclose(fixed, risks, atol=2e-3)


def test_explanations_sum_to_the_log_odds_at_the_horizon(competing):
    X, _, model = competing
    for cause in (None, "death"):
        risks = model.predict_risk(X[:5], [model.horizon_], cause=cause)[:, 0]
        np.testing.assert_allclose(
            model.explain(X[:5], label=cause).sum(axis=1), logit(risks), atol=1e-3
        )
    assert model.task_effects_.index.names == ["task", "cause"]


def test_a_row_is_answered_alone(competing):
    X, model = competing[0].assign(site="new")[:20], competing[2]
    for method in (model.predict_risk, model.predict_risk_interval):
        np.testing.assert_allclose(method(X[7:8], TIMES[:1]), method(X, TIMES)[7:8, :1], atol=1e-5)


def test_lessons_and_suggestions_take_competing_causes(competing):
    X, y, model = competing
    own = X["site"] == 0
    lesson = model.lesson(X[own], y[own], size=6)
    assert lesson.losses[-1] < lesson.losses[0]
    assert len(set(model.suggest(X[own].assign(site="new"), 5))) == 5


def test_the_model_keeps_nobodys_time(plain):
    _, y, model = plain
    kept = np.r_[model._outcome.ends, model.last_time_, model.horizon_]
    assert np.abs(np.subtract.outer(kept, y["time"].to_numpy())).min() > 1e-6


def test_a_dask_frame_gives_the_same_risks(competing):
    import dask.dataframe as dd

    X, y, model = competing
    table = dd.from_pandas(X.join(y.astype({"event": str})), npartitions=3)
    parted = fitted(table[["site", "x"]], table[["time", "event"]])
    np.testing.assert_allclose(
        parted.predict_risk(X, TIMES), model.predict_risk(X, TIMES), atol=0.02
    )


def test_the_codes_of_r_are_refused_until_one_is_named(plain):
    X, y, model = plain
    coded = y.assign(event=y["event"] + 1)
    with pytest.raises(ValueError, match="Say which of them marks a censored row"):
        fitted(X, coded)
    with pytest.raises(ValueError, match="knows only censored rows and '1'"):
        model.adapt(X, coded)
    assert fitted(X, coded, censored=1).score(X, coded) == pytest.approx(model.score(X, y))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda y: y.assign(time=y["time"].mask(y.index == 3, -1)), "row 3.*cannot be negative"),
        (lambda y: y.assign(time=y["time"].mask(y.index == 3)), "row 3.*needs a time"),
        (lambda y: y.assign(event=y["event"].mask(y.index == 3)), "row 3.*needs an event"),
        (lambda y: y.assign(time=pd.to_timedelta(y["time"], "D")), "a time is a number"),
        (lambda y: y.assign(event=0), "No row has an event"),
        (lambda y: y["time"], "columns 'time' and 'event'"),
        (lambda y: y.to_numpy(), "columns 'time' and 'event'"),
        (lambda y: y[1:], "but y has 899"),
    ],
)
def test_bad_labels_are_refused(plain, spoil, message):
    with pytest.raises(ValueError, match=message):
        fitted(plain[0], spoil(plain[1]))


def test_bad_questions_are_refused(plain):
    X, y, model = plain
    with pytest.raises(ValueError, match="past the last follow-up"):
        model.predict_risk(X, [1.2 * y["time"].max()])
    with pytest.raises(ValueError, match="from 0 up"):
        model.predict_risk(X, [np.nan])
    with pytest.raises(ValueError, match="cause must be one of"):
        model.predict_risk(X, TIMES, cause="stroke")


def test_many_tiny_sites_that_do_not_differ_are_not_fitted_to_their_noise():
    X, y = cohort(600, sites=200, other=0.02)
    y = y.assign(time=y["time"].clip(upper=3), event=y["event"].mask(y["time"] > 3, 0))
    rates = 0.1 * np.exp(0.8 * X["x"]) + 0.02
    errors = fitted(X, y).predict_risk(X, [3])[:, 0] - (1 - np.exp(-3 * rates))
    assert errors.abs().mean() < 0.07
