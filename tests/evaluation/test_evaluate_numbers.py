"""`evaluate` with a regressor, on sites whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from tutelage import MetaGPRegressor, evaluate, plots
from tutelage.report.evaluation import evaluation_page

RNG = np.random.default_rng(0)
X = pd.DataFrame({"site": np.arange(480) // 30, "dose": RNG.uniform(0, 10, 480)})
Y = 50 + 3 * X["dose"] + RNG.normal(0, 4, 16)[X["site"]] + RNG.normal(0, 2, 480)
TEST = (X["site"] < 6).to_numpy()
CV = [(~TEST, TEST)]


def quick(task="site", **options):
    return MetaGPRegressor(task, n_basis=16, context=False, random_state=0, **options)


@pytest.fixture(scope="module")
def result():
    return evaluate(quick(), X, Y, cv=CV)


def test_the_scores_are_those_of_the_models_own_predictions(result):
    model, rows = quick(reading="batch").fit(X[~TEST], Y[~TEST]), X["site"] == 2
    y, mean, (lower, upper) = Y[rows], model.predict(X[rows]), model.predict_interval(X[rows]).T
    draws = model.predict_quantiles(X[rows], (np.arange(200) + 0.5) / 200)
    distance = np.abs(draws - y.to_numpy()[:, None]).mean()
    expected = {
        "crps": distance - np.abs(draws[:, None] - draws[:, :, None]).mean() / 2,
        "rmse": root_mean_squared_error(y, mean),
        "mae": mean_absolute_error(y, mean),
        "coverage": y.between(lower, upper).mean(),
        "width": np.mean(upper - lower),
    }
    assert list(result.summary)[:5] == list(expected)
    found = result.by_task.loc["2"].loc["mixture"]
    assert found[list(expected)].to_dict() == pytest.approx(expected, rel=0.005)
    assert found["mean_error"] == pytest.approx(np.mean(y - mean), abs=1e-4)
    assert found["calibration_slope"] == pytest.approx(stats.linregress(mean, y).slope, abs=1e-4)


def test_labels_narrow_every_methods_intervals_to_the_noise(result):
    noise = 2 * stats.norm.ppf(0.95) * 2
    methods = [result.gating, *result.baselines]
    adapted = evaluate(quick(), X, Y, cv=CV, labels=10).summary.loc[methods]
    assert (result.summary.loc[methods, "width"] > 1.5 * noise).all()
    assert adapted["width"].between(0.9 * noise, 1.4 * noise).all()
    assert adapted["coverage"].between(0.82, 0.98).all()


def test_no_held_out_outcome_moves_a_prediction_or_an_interval(result):
    changed = evaluate(quick(), X, Y.mask(TEST, -1000 * Y), cv=CV)
    for method, predicted in result.predictions.items():
        pd.testing.assert_frame_equal(changed.predictions[method], predicted)


def test_every_method_multiplies_a_count_by_its_exposure_given_by_position():
    years = np.exp(np.random.default_rng(1).normal(2, 1, len(X)))
    truth = years * np.exp(X["dose"].to_numpy() / 10)
    counts, table = np.random.default_rng(2).poisson(truth), np.column_stack([X, years])
    found = evaluate(quick(0, family="count", exposure=2), table, counts, cv=CV)
    for method in (found.gating, *found.baselines):
        predicted = found.predictions[method]
        assert np.abs(predicted["prediction"] / truth[TEST] - 1).mean() < 0.1, method
        assert (predicted[["lower", "upper"]] % 1 == 0).all(axis=None)
        assert 0.85 < found.summary.loc[method, "coverage"] < 0.99


def test_the_page_has_the_statistics_of_numbers_and_no_decision_curve(result):
    page = evaluation_page(result)
    assert "Forest plot of mean error" in page
    assert "Net benefit" not in page
    with pytest.raises(ValueError, match="needs classes"):
        plots.decision_curve(result)


@pytest.mark.parametrize(
    ("model", "y", "options", "message"),
    [
        (quick(), Y.mask(Y.index == 7), {}, "row 7"),
        (quick(), Y, {"pos_label": 1}, "predicts numbers"),
        (quick(family="count"), Y, {}, "must be whole"),
        (quick(family="count", exposure="years"), Y.round(), {}, "no exposure column 'years'"),
    ],
)
def test_bad_outcomes_are_refused_before_any_fit(model, y, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(model, X, y, **options)
