"""Dates and times: their cycles, and what is predicted past the last of them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from tutelage import MetaGPRegressor, load
from tutelage.parsing.dates import DAY, YEAR
from tutelage.preprocessing.dates import waves_of

START = pd.Timestamp("2021-01-01")


def stores(days, count=1500, seed=0):
    """Rows of six stores at random moments, from the first of these days to the second."""
    rng = np.random.default_rng(seed)
    when = START + pd.to_timedelta(rng.uniform(*days, count), "D")
    return pd.DataFrame({"task": np.arange(count) % 6, "x": rng.normal(size=count), "when": when})


def fitted(X, effect):
    y = np.random.default_rng(1).normal(X["x"] + effect(X["when"]), 0.5)
    return MetaGPRegressor("task", random_state=0).fit(X, y)


def years(when):
    return (when - START) / pd.Timedelta(days=365.25)


def calendar(when):
    hours = when.dt.hour + when.dt.minute / 60
    return (
        2 * (when.dt.day_of_week >= 5)
        + np.sin(2 * np.pi * years(when))
        + np.cos(hours / 12 * np.pi)
    )


@pytest.fixture(scope="module")
def model():
    return fitted(stores((0, 1000), 3000), calendar)


@pytest.mark.parametrize(
    ("moments", "periods"),
    [
        (pd.date_range("2020", "2023", freq="7h"), [YEAR, 7 * DAY, DAY]),
        (pd.date_range("2020", "2023", freq="D"), [YEAR, 7 * DAY]),
        (pd.date_range("2020", "2023", freq="W"), [YEAR]),
        (pd.date_range("2020", "2023", freq="MS"), [YEAR]),
        (pd.date_range("2020", "2040", freq="YS"), []),
        (pd.date_range("2020-01", "2020-05", freq="D"), [7 * DAY]),
        (pd.date_range("2020-01-01", "2020-01-04", freq="h"), [DAY]),
    ],
)
def test_a_cycle_counts_where_the_dates_span_and_resolve_it(moments, periods):
    seconds = moments.as_unit("s").astype(np.int64).to_numpy(float)
    assert [wave.period for wave in waves_of("date", seconds)[::2]] == periods


def test_next_year_has_its_seasons_weekends_and_nights(model):
    X = stores((1000, 1365), 400, seed=2)
    truth = X["x"] + calendar(X["when"])
    assert root_mean_squared_error(truth, model.predict(X)) < 0.3 * calendar(X["when"]).std()


def test_time_that_moves_on_is_not_novel(model):
    X = stores((1000, 1007), 300, seed=3)
    assert not model.diagnose(X)["novel"].any()
    assert model.diagnose(X.assign(x=X["x"] + 5))["novel"].all()


def test_a_date_is_one_column_of_an_explanation(model):
    X = stores((900, 1100), 30, seed=4)
    values = model.explain(X)
    assert list(values) == ["x", "when", "task", "baseline"]
    assert values.sum(axis=1).to_numpy() == pytest.approx(model.predict(X), abs=1e-6)
    assert np.corrcoef(values["when"], calendar(X["when"]))[0, 1] > 0.9


def test_dates_ahead_survive_a_file_and_do_not_depend_on_other_rows(model, tmp_path):
    X = stores((900, 1500), 12, seed=5)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    alone = [loaded.predict(X[k : k + 1])[0] for k in range(len(X))]
    assert alone == pytest.approx(model.predict(X), abs=1e-6)


def test_a_steady_trend_goes_on():
    X = stores((1000, 1200), 300, seed=6)
    model = fitted(stores((0, 1000)), lambda when: 2 * years(when))
    truth, last = (X["x"] + 2 * own for own in (years(X["when"]), 1000 / 365.25))
    assert abs(np.mean(model.predict(X) - truth)) < 0.6 * np.mean(truth - last)


@pytest.mark.parametrize("days", [90, 180, 270])
def test_part_of_a_year_allows_for_the_next_season(days):
    covered = []
    for phase in np.arange(4) / 8:

        def season(when, phase=phase):
            return 1.5 * np.cos(2 * np.pi * (years(when) + phase))

        model, X = fitted(stores((0, days), 600), season), stores((days, days + 90), 300, seed=13)
        y = np.random.default_rng(14).normal(X["x"] + season(X["when"]), 0.5)
        low, high = model.predict_interval(X).T
        covered.append(np.mean((low <= y) & (y <= high)))
    assert np.mean(covered) > 0.8


def test_part_of_a_year_with_no_season_keeps_its_intervals():
    model = fitted(stores((0, 180), 600), lambda when: 0)
    widths = np.diff(model.predict_interval(stores((180, 270), 100, seed=13)))
    assert widths.mean() == pytest.approx(3.29 * 0.5, rel=0.1)


def test_a_level_that_changed_for_good_stays():
    X = stores((1000, 1100), 300, seed=7)
    model = fitted(stores((0, 1000)), lambda when: 3.0 * (years(when) > 1.5))
    assert np.mean(model.predict(X) - X["x"]) == pytest.approx(3, abs=0.25)


def test_a_trend_goes_on_despite_a_stray_date_and_before_the_first():
    X = stores((0, 1000))
    y = np.random.default_rng(1).normal(X["x"] + 2 * years(X["when"]), 0.5)
    X.loc[0, "when"] = pd.Timestamp("1970-01-01")
    model = MetaGPRegressor("task", random_state=0).fit(X, y)
    for days in ((1000, 1365), (-200, 0)):
        X = stores(days, 400, seed=8)
        y = np.random.default_rng(9).normal(X["x"] + 2 * years(X["when"]), 0.5)
        low, high = model.predict_interval(X).T
        assert np.mean((low <= y) & (y <= high)) > 0.8
        assert root_mean_squared_error(y, model.predict(X)) < 0.8


def test_the_time_between_two_dates_is_kept_in_the_future():
    def stays(days, count, seed):
        X, nights = stores(days, count, seed), np.random.default_rng(seed).integers(30, size=count)
        return X.assign(admitted=X["when"] - pd.to_timedelta(nights, "D")), X["x"] + nights / 5

    X, truth = stays((0, 700), 1200, 10)
    model = MetaGPRegressor("task", random_state=0)
    model.fit(X, np.random.default_rng(11).normal(truth, 0.5))
    X, truth = stays((700, 1000), 300, 12)
    assert root_mean_squared_error(truth, model.predict(X)) < 0.25


def test_a_short_year_after_the_next_is_refused_as_one_that_may_be_of_a_birth(learn, rows):
    schema, year = learn(pd.date_range("1930", "2000", freq="YS")).schema, pd.Timestamp.now().year
    ((seconds,),) = schema.read(rows([f"4 Mar {(year + 1) % 100:02}"]))
    assert seconds == pd.Timestamp(year + 1, 3, 4).timestamp()
    with pytest.raises(ValueError, match=r"'x', row 'p', .* either of two centuries"):
        schema.read(rows([f"4 Mar {(year + 2) % 100:02}"], index=["p"]))


def test_a_time_of_day_is_ignored_where_fit_saw_none():
    X = stores((0, 300), 600)
    days = X.assign(when=X["when"].dt.floor("D"))
    model = fitted(days, calendar)
    assert model.predict(X) == pytest.approx(model.predict(days), abs=0.1)


@pytest.mark.parametrize("rows", [1, 50])
def test_times_that_gain_or_lose_a_zone_draw_a_warning(model, rows):
    X = stores((0, 300), 300)
    zoned = X.assign(when=X["when"].dt.tz_localize("Etc/GMT+6"))
    with pytest.warns(UserWarning, match="had no time zone at fit, and now have one"):
        model.predict(zoned[:rows])
    with pytest.warns(UserWarning, match="had a time zone at fit, and now have none"):
        fitted(zoned, lambda when: 0).predict(X[:rows].astype({"when": str}))
