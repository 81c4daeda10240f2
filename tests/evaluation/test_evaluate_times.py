import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.nonparametric import cumulative_incidence_competing_risks
from sksurv.util import Surv

from tutelage import MetaGPSurvival, combine, evaluate, plots, validate
from tutelage.evaluation.peers import Cox
from tutelage.report.evaluation import evaluation_page
from tutelage.report.inspection import inspection_page


@pytest.fixture(scope="module")
def study():
    rng, rows = np.random.default_rng(0), 480
    X = pd.DataFrame({"site": np.arange(rows) % 4, "x": rng.normal(size=rows)})
    rates = [0.02 + 0.04 * X["site"], 0.1 * np.exp(X["x"]), np.full(rows, 0.05)]
    ends = rng.exponential(size=(3, rows)) / rates
    y = pd.DataFrame({"time": ends.min(axis=0), "event": ends.argmin(axis=0)})
    return X, y, MetaGPSurvival("site", random_state=0).fit(X, y)


def test_a_tasks_brier_score_and_auc_are_those_of_scikit_survival(study):
    X, y, model = study
    scores = validate(model, X, y, horizon=5).by_task.xs("mixture", level="method")
    for site, rows in X.groupby("site"):
        own = Surv.from_arrays(y["event"][rows.index] > 0, y["time"][rows.index])
        risks, found = model.predict_risk(rows, [5]), scores.loc[str(site)]
        assert found["brier"] == pytest.approx(brier_score(own, own, 1 - risks, [5])[1][0])
        own["time"], own["event"] = own["time"].clip(max=6), own["event"] & (own["time"] < 6)
        assert found["auc"] == pytest.approx(cumulative_dynamic_auc(own, own, risks, [5])[0][0])


def test_what_is_observed_of_a_cause_is_aalen_and_johansens_even_with_ties(study):
    X, y, model = study
    X, y = X[X["site"] == 3], y[X["site"] == 3].round()
    times, curves = cumulative_incidence_competing_risks(y["event"].to_numpy(), y["time"])
    result = validate(model, X, y, horizon=5, pos_label=2)
    assert result.by_task["observed"].iloc[0] == pytest.approx(len(X) * curves[2, times == 5][0])
    steps = plots.risk_curves(model, X, y, cause=2).lines[1]
    np.testing.assert_allclose(steps.get_ydata()[1:], curves[2])


def test_an_evaluations_curves_are_the_mean_risk_and_aalen_and_johansens(study, tmp_path):
    """A task of three rows has no curve, and the summaries hold nobody's time."""
    X, y, model = study
    X = X.assign(site=X["site"].mask(X.index < 6, 8 + X.index % 2))
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for file, own in zip(files, [X["site"] < 2, X["site"] >= 2], strict=True):
        validate(model, X[own], y[own], horizon=5, pos_label=2).save_summary(file)
        assert not any(f"{time:.6f}"[:-1] in file.read_text() for time in y["time"])
    lines = plots.risk_curves(combine(files), ax=Figure().add_subplot()).lines
    names = [line.get_label() for line in lines]
    assert {" 8", " 9"}.isdisjoint(names)
    predicted, observed = lines[names.index(" 0") :][:2]
    own, tenths = X["site"] == 0, np.linspace(0.5, 5, 10)
    times, curves = cumulative_incidence_competing_risks(y["event"][own].to_numpy(), y["time"][own])
    expected = curves[2, np.searchsorted(times, tenths, "right") - 1]
    np.testing.assert_allclose(observed.get_ydata(), expected)
    risks = model.predict_risk(X[own], tenths, cause=2).mean(axis=0)
    np.testing.assert_allclose(predicted.get_ydata()[1:], risks)


def test_the_peer_is_coxs_model(study):
    X, y = study[0].to_numpy(float), study[1].round()
    oracle = CoxPHSurvivalAnalysis(alpha=1.0).fit(X, Surv.from_arrays(y["event"] > 0, y["time"]))
    peer = Cox(5, (1,)).fit(X, np.column_stack([y["time"], y["event"] > 0]), np.ones(len(X)))
    expected = [1 - curve(5) for curve in oracle.predict_survival_function(X)]
    np.testing.assert_allclose(peer.risks(X), expected, atol=1e-3)


def test_summaries_combine_as_one_validation(study, tmp_path):
    X, y, model = study
    files = [tmp_path / f"{k}.json" for k in range(3)]
    for file, own, at in zip(
        files, [X["site"] < 2, X["site"] >= 2, X["site"] >= 2], [5, 5, 4], strict=True
    ):
        validate(model, X[own], y[own], horizon=at).save_summary(file)
    whole = validate(model, X, y, horizon=5)
    pd.testing.assert_frame_equal(combine(files[:2]).heterogeneity, whole.heterogeneity)
    with pytest.raises(ValueError, match="another outcome"):
        combine(files[::2])


@pytest.mark.parametrize("labels", [0, 10])
def test_held_out_tasks_are_scored_beside_the_peers(study, labels):
    X, y, model = study
    baselines = {"theirs": CoxPHSurvivalAnalysis(), "flat": np.full(len(X), 0.5)}
    result = evaluate(model, X, y, horizon=5, cv=2, labels=labels, baselines=baselines)
    brier = result.summary["brier"]
    assert brier["pooled Cox model"] == pytest.approx(brier["theirs"], abs=0.01)
    assert brier["mixture"] < min(brier["flat"] - 0.02, brier["theirs"] + 0.01)
    assert 0.85 < result.heterogeneity.loc[("mixture", "observed_expected"), "estimate"] < 1.15


def test_the_pages_are_written(study):
    X, y, model = study
    page = evaluation_page(validate(model, X, y, horizon=5))
    assert "any event by 5" in page
    assert "Risk over time" in page
    assert "Risk over time" in inspection_page(model, X)


def test_a_task_that_is_not_followed_to_the_horizon_is_not_scored(study):
    X, y, model = study
    late = (X["site"] == 0) & (y["time"] > 3)
    y = y.assign(time=y["time"].mask(late, 3), event=y["event"].mask(late, 0))
    result, whole = validate(model, X, y, horizon=5), validate(model, X, study[1], horizon=5)
    assert any("ends before the horizon: 120 here" in note for note in result.notes)
    columns = ["brier", "auc", "observed"]
    pd.testing.assert_frame_equal(result.by_task[columns], whole.by_task[columns].drop("0"))
    with pytest.raises(ValueError, match="past the last follow-up"):
        evaluate(model, X, y, horizon=500)


def test_a_site_where_all_had_the_event_before_the_horizon_is_scored(study):
    X, _, model = study
    X, y = (
        X[X["site"] == 0],
        pd.DataFrame({"time": np.linspace(0.1, 3, 120), "event": 1}, X.index[::4]),
    )
    own = validate(model, X, y, horizon=5).by_task.loc[("0", "mixture")]
    assert own["observed"] == 120
    assert own["brier"] == pytest.approx(np.mean((1 - model.predict_risk(X, [5])) ** 2))
    with pytest.raises(ValueError, match="follow-up ends before the horizon"):
        validate(model, X, y.assign(event=y.index % 8 // 4 ^ 1), horizon=5)
    with pytest.raises(ValueError, match="past the last follow-up"):
        validate(model, X, y, horizon=2 * model.last_time_)
