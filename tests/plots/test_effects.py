import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from tutelage import MetaGPRegressor, plots


@pytest.fixture(scope="module")
def study():
    rng, site = np.random.default_rng(0), np.repeat(["_a", "b", "$c$"], 30)
    X = pd.DataFrame({"site": site, "age": rng.uniform(20, 80, 90), "years": rng.uniform(1, 9, 90)})
    X["ward"] = rng.choice(["east", "west"], 90)
    X["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=90), "D")
    y = rng.poisson(X["years"] * np.exp(X["age"] / 40 + (site == "b")))
    return MetaGPRegressor("site", family="count", exposure="years", random_state=0).fit(X, y), X


def axes():
    return Figure().add_subplot()


def test_a_curve_is_the_fixed_task_s_mean_rate_within_its_band(study):
    model, X = study[0], study[1][:30].assign(site="new")
    X.loc[::4, "ward"] = None
    ax, fixed = plots.effects(model, X, "age", ax=axes()), model.for_task(X)
    ages, rates = ax.lines[0].get_data()
    assert_allclose(rates, [fixed.predict(X.assign(age=age, years=1)).mean() for age in ages])
    assert ax.collections[0].get_paths()[0].contains_point((ages[10], rates[10]))


@pytest.mark.parametrize("column", ["age", "ward", "seen", 1])
@pytest.mark.parametrize("with_rows", [True, False])
def test_every_kind_of_column_is_drawn_for_every_task(study, column, with_rows):
    ax = plots.effects(study[0], study[1] if with_rows else None, column, ax=axes())
    assert len(ax.lines) == len(ax.get_legend().get_texts()) == 3
    if column == "age":
        (first, last), ages = ax.lines[0].get_xdata()[[0, -1]], study[1]["age"]
        assert 20 < first < last < 80
        assert ages.between(first, last).mean() > (0.9 if with_rows else 0.7)


def test_an_unknown_column_gets_the_nearest(study):
    with pytest.raises(ValueError, match=r"no feature 'agee'\. Did you mean 'age'"):
        plots.effects(*study, "agee", ax=axes())


def test_the_sources_stand_in_order(study):
    effects = study[0].task_effects_
    ax = plots.task_effects(effects, ax=axes())
    assert_allclose(ax.collections[1].get_offsets()[:, 0], np.sort(effects["effect"])[::-1])
    assert ax.yaxis.get_major_formatter()(0) == "b"
    assert "log rate" in ax.get_xlabel()
