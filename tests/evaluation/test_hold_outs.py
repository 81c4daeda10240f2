import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import ttest_1samp
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from tutelage import (
    CMTMCClassifier,
    MetaGPClassifier,
    MetaGPRegressor,
    MetaGPSurvival,
    combine,
    evaluate,
    plots,
    validate,
)
from tutelage.evaluation.folds import Design, Rows
from tutelage.evaluation.peers import learn_inputs
from tutelage.evaluation.tables import merge_within_parents
from tutelage.report.evaluation import evaluation_page

LEVELS, QUICK = ["country", "hospital"], {"random_state": 0, "max_iter": 5}
RNG, ROWS = np.random.default_rng(0), 720
X = pd.DataFrame({"country": np.array([*"ABCDEF"]).repeat(120), "hospital": np.arange(ROWS) % 4})
X["x"], X["day"] = RNG.normal(size=ROWS), RNG.integers(100, size=ROWS)
LATENT = (X["x"] + np.linspace(-2, 2, 6).repeat(120) + 0.2 * X["hospital"]).to_numpy()
NUMBER, CLASS = LATENT + RNG.normal(0, 0.3, ROWS), RNG.random(ROWS) < expit(LATENT)
ENDS = RNG.exponential(np.exp(-LATENT / 2)), RNG.exponential(4, ROWS)
OUTCOMES = {
    "classes": (MetaGPClassifier(**QUICK), pd.Series(CLASS)),
    "order": (MetaGPClassifier(**QUICK), pd.Series(pd.qcut(NUMBER, 3, ["low", "mid", "high"]))),
    "number": (MetaGPRegressor(**QUICK), pd.Series(NUMBER)),
    "amount": (MetaGPRegressor(**QUICK), pd.Series(np.exp(NUMBER) * CLASS)),
    "count": (MetaGPRegressor(family="count", **QUICK), pd.Series(RNG.poisson(np.exp(LATENT / 2)))),
    "time": (
        MetaGPSurvival(**QUICK),
        pd.DataFrame({"time": np.minimum(*ENDS), "event": np.less(*ENDS)}),
    ),
}


@pytest.fixture(scope="module")
def held_out():
    model = MetaGPRegressor(LEVELS, **QUICK)
    kinds = ("tasks", "parents", "rows")
    return {kind: evaluate(model, X, NUMBER, hold_out=kind, cv=2) for kind in kinds}


@pytest.mark.parametrize("kind", OUTCOMES)
def test_changing_a_later_label_changes_no_prediction(kind):
    (model, y), own = OUTCOMES[kind], (X["hospital"] < 2) & (X["country"] < "E")
    rows, y = X[own].reset_index(drop=True), y[own].reset_index(drop=True)
    late = np.flatnonzero(rows["day"] > rows["day"].median() + 1)
    changed = y.copy()
    changed.iloc[late] = y.iloc[np.sort(late[:20]).repeat(9)[: len(late)]].to_numpy()
    first, second = (
        evaluate(model.set_params(task=LEVELS), rows, each, hold_out="future", order_by="day", cv=1)
        for each in (y, changed)
    )
    assert first.summary.iloc[0, 0] != second.summary.iloc[0, 0]
    assert rows["day"][first.labels.index.get_level_values("row")].min() >= rows["day"].median()
    for results in ("predictions", "probabilities"):
        for method, table in getattr(first, results).items():
            both = table.align(getattr(second, results)[method], join="inner")
            assert len(both[0]) > len(late) / 2
            pd.testing.assert_frame_equal(*both)
    assert "later rows of" in first.verdict
    assert first.findings[2].startswith("In later rows of a known task")


def test_the_findings_say_what_was_held_out(held_out):
    tasks, parents, rows = held_out.values()
    assert "24 held-out tasks, each a new hospital in a known country" in tasks.verdict
    assert tasks.findings[2].startswith("At a new hospital in a known country, expect")
    assert any("not those of a new country" in note for note in tasks.notes)
    assert "ignores the tasks: on 6 held-out parents, each a new country" in parents.verdict
    assert parents.findings[2].startswith("At a new country, expect")
    assert "held-out rows of 24 known tasks" in rows.verdict
    assert "ignores" not in tasks.verdict + rows.verdict


def test_a_new_country_has_the_wider_range_and_its_own_statistics(held_out):
    tasks, parents = (held_out[kind] for kind in ("tasks", "parents"))
    near, far = (r.heterogeneity.loc[(r.gating, "mean_error"), "tau"] for r in (tasks, parents))
    assert near < 0.5 < 1 < far
    predicted = parents.predictions[parents.gating]["prediction"]
    errors = (parents.labels - predicted).groupby("task").mean()
    assert list(errors.index) == [*"ABCDEF"]
    assert parents.labels.index.to_frame(index=False).groupby("task")["fold"].nunique().max() == 1
    own = parents.by_task.xs(parents.gating, level="method")
    np.testing.assert_allclose(own["mean_error"], errors)
    assert parents.by_level["hospital"].index.unique("task")[1] == "A / 1"


@pytest.mark.parametrize(("kind", "most"), [("tasks", 0.6), ("rows", 0.55)])
def test_every_peer_is_told_the_levels_that_are_known(held_out, kind, most):
    """Without the country, the least error is its standard deviation, 1.37."""
    assert held_out[kind].summary["rmse"].max() < most
    assert held_out["parents"].summary["rmse"].min() > 1


@pytest.mark.parametrize("kind", ["tasks", "parents", "rows"])
def test_the_forests_and_the_page_show_each_level(held_out, kind):
    result = held_out[kind]
    for level, name in zip(LEVELS, ["A (120)", "A / 0 (30)"], strict=True):
        ax = plots.forest(result, level=level, ax=Figure().add_subplot())
        names = [label.get_text() for label in ax.get_yticklabels()]
        has_range = level == "hospital" or kind == "parents"
        assert name in names
        assert names[-1] == has_range * f"a {'known' if kind == 'rows' else 'new'} {level}"
    with pytest.raises(ValueError, match="'country', 'hospital'"):
        plots.forest(result, level="ward")
    if kind == "parents":
        page = evaluation_page(result)
        assert all(words in page for words in ("Whole parents", "Each country", "Each hospital"))


def test_hospitals_validate_apart_and_combine_into_their_countries(tmp_path):
    old = X["hospital"] < 2
    model = MetaGPClassifier(LEVELS, **QUICK).fit(X[old], CLASS[old])
    for ward in (2, 3):
        own = X["hospital"] == ward
        validate(model, X[own], CLASS[own], pos_label=True).save_summary(tmp_path / f"{ward}.json")
    joined = combine(sorted(tmp_path.iterdir()))
    whole = validate(model, X[~old], CLASS[~old], pos_label=True)
    assert joined.findings == whole.findings
    assert joined.findings[2].startswith("At a new hospital in a known country")
    countries = joined.by_level["country"].xs(model.gating, level="method")
    risks = whole.probabilities[model.gating][True].to_numpy()
    totals = X[~old].assign(had=CLASS[~old], risk=risks).groupby("country")[["had", "risk"]].sum()
    np.testing.assert_allclose(countries["observed_expected"], totals["had"] / totals["risk"])
    own = ((X["country"] == "C") & (X["hospital"] == 2))[~old].to_numpy()
    auc = roc_auc_score(CLASS[~old][own], risks[own])
    assert joined.by_task.loc[("C / 2", model.gating), "auc"] == pytest.approx(auc)
    abroad = validate(model, X[~old].assign(country=X["country"] + "2"), CLASS[~old])
    assert abroad.findings[2].startswith("At a new country, expect")


@pytest.fixture(scope="module")
def fitted():
    return MetaGPRegressor(LEVELS, **QUICK).fit(X, NUMBER)


def test_hospitals_of_new_countries_are_pooled_as_their_countries(fitted, tmp_path):
    """With countries of one size, the oracle is Student's interval of their mean errors."""
    own = X["country"].isin([*"ABF"])
    rows, y = X[own].assign(country=X["country"] + "2"), pd.Series(NUMBER)[own]
    result = validate(fitted, rows, y)
    errors = result.labels - result.predictions[result.gating]["prediction"]
    means = errors.groupby(rows["country"].to_numpy()).mean()
    pooled = result.heterogeneity.loc[(result.gating, "mean_error")]
    np.testing.assert_allclose(
        pooled[["low", "high"]], ttest_1samp(means, 0).confidence_interval(), rtol=0.01
    )
    assert (pooled["tasks"], pooled["missing"]) == (3, 0)
    np.testing.assert_allclose(
        result.by_task["mean_error"][:, result.gating], errors.groupby("task").mean()
    )
    assert "not clearly too high or too low on average: in the average parent" in result.findings[1]
    assert any("statistics are by country, of which there are 3" in note for note in result.notes)
    for number, (_, here) in enumerate(rows.groupby(LEVELS)):
        validate(fitted, here, y[here.index]).save_summary(tmp_path / f"{number}.json")
    joined = combine(sorted(tmp_path.iterdir()))
    assert (joined.findings, joined.notes) == (result.findings, result.notes)
    pd.testing.assert_frame_equal(joined.heterogeneity, result.heterogeneity, atol=1e-6)
    for level, another in zip(LEVELS, ["a new country", ""], strict=True):
        ax = plots.forest(joined, level=level, ax=Figure().add_subplot())
        assert ax.get_yticklabels()[-1].get_text() == another


@pytest.mark.parametrize("kind", ["classes", "amount", "count", "time"])
def test_two_new_countries_are_not_taken_for_eight_hospitals(kind):
    model, y = OUTCOMES[kind]
    model, own = model.set_params(task=LEVELS).fit(X, y), X["country"].isin([*"CF"])
    result = validate(model, X[own].assign(country=X["country"] + "2"), y[own])
    assert result.heterogeneity["tasks"].max() == 2
    assert "not clearly too high or too low" in result.findings[1]
    assert result.findings[2].startswith("No range can be given for a new parent")


@pytest.mark.parametrize(
    ("known", "new", "place"),
    [
        ("ABC", "", "a known hospital"),
        ("", "A", "another hospital in this country"),
        ("AB", "C", "a country like these"),
    ],
)
def test_a_validations_range_is_for_what_it_was_made_from(fitted, known, new, place):
    rows = X.assign(country=X["country"].mask(X["country"].isin([*new]), "Z"))
    own = X["country"].isin([*known, *new])
    assert validate(fitted, rows[own], NUMBER[own]).findings[2].startswith(f"At {place}, expect")


def test_later_rows_of_new_tasks_are_not_called_known():
    order = X.index[::6] + 200 * (X["hospital"][::6] == 0)
    result = evaluate(
        CMTMCClassifier("country"),
        X[["country", "x"]][::6],
        CLASS[::6],
        hold_out="future",
        order_by=order,
        cv=1,
    )
    held_out = result.labels.index.unique("task")
    new = held_out.difference(X["country"][::6][order <= np.median(order)])
    assert f"{len(held_out)} tasks, {len(new)} of them new when held out" in result.verdict
    assert "known" not in result.findings[2]


@pytest.mark.parametrize("as_dates", [False, True])
def test_no_label_within_the_gap_is_learned_from(as_dates):
    rows, days, y = X[["country", "x"]][::6], X["day"][::6], CLASS[::6]
    order = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D") if as_dates else days
    start = days[days > days.quantile(interpolation="lower")].min()
    options = {"hold_out": "future", "order_by": order, "gap": 10, "cv": 1}
    plain, within, beyond = (
        evaluate(
            CMTMCClassifier("country", random_state=0),
            rows,
            y ^ days.between(start - k, start - 1).to_numpy(),
            **options,
        )
        for k in (0, 10, start - days[days < start - 10].max())
    )
    for method, table in plain.probabilities.items():
        pd.testing.assert_frame_equal(table, within.probabilities[method])
        assert not table.equals(beyond.probabilities[method])


@pytest.mark.parametrize("seed", range(20))
def test_no_small_task_follows_by_subtraction_from_its_parent(seed):
    rng = np.random.default_rng(seed)
    parents, sizes = np.sort(rng.integers(8, size=20)), rng.choice([1, 2, 3, 6, 40], 20)
    ranges = np.zeros(20), 1.0 * (sizes > 1)
    outer = merge_within_parents([parents], sizes, *ranges)
    inner = merge_within_parents([parents, np.arange(20)], sizes, *ranges)
    assert pd.Series(outer).groupby(inner).nunique().max() == 1
    assert np.bincount(inner, sizes).min() >= 5


def test_peers_get_the_calendar_and_the_effects_of_many_codes():
    rng, count = np.random.default_rng(0), 4_000
    codes, days = rng.integers(300, size=count), rng.integers(700, size=count)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    y = rng.normal(size=300)[codes] + 2 * (dates.day_of_week > 4) + rng.normal(0, 0.3, count)
    every, ones = np.arange(count), np.ones(count)
    frame = pd.DataFrame({"t": every % 4, "code": codes.astype(str), "date": dates})
    frame["id"] = pd.Categorical(every)
    rows = Rows(frame, every, every % 4, y, ones, ones, Design("rows", ("t",)))
    train, test = rows.take(every[:3_000]), rows.take(every[3_000:])
    encode = learn_inputs(train, ["code", "date", "id"], train.targets[:, None])
    errors = Ridge().fit(encode(train), train.targets).predict(encode(test)) - test.targets
    assert errors.std() < 0.4


def test_an_order_may_be_given_beside_x_in_any_form():
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(X["day"], "D")
    model, rows = CMTMCClassifier("country"), X[["country", "x"]][::6]
    results = [
        evaluate(model, rows, CLASS[::6], hold_out="future", order_by=order[::6], cv=1)
        for order in (X["day"].to_numpy(), dates.dt.strftime("%d %b %Y"))
    ]
    pd.testing.assert_frame_equal(results[0].summary, results[1].summary)


def test_a_column_that_holds_the_tasks_is_pointed_out():
    flat = X.assign(hospital=X["country"] + X["hospital"].astype(str))[::3]
    result = evaluate(MetaGPRegressor("hospital", **QUICK), flat, NUMBER[::3], cv=2)
    assert any("within one 'country'" in note for note in result.notes)


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (LEVELS, {"hold_out": "future"}, "with order_by or --order-by"),
        ("country", {"hold_out": "parents"}, "needs nested tasks"),
        (LEVELS, {"hold_out": "sites"}, "must be one of 'tasks', 'parents', 'rows', 'future'"),
        (LEVELS, {"order_by": "day"}, "Add hold_out='future'"),
        (LEVELS, {"gap": 3}, "gap is for holding out the future"),
        (LEVELS, {"hold_out": "future", "order_by": "day", "gap": -1}, "from 0 up"),
        (LEVELS, {"hold_out": "future", "order_by": "day", "gap": 99}, "leaves no rows to learn"),
        (LEVELS, {"hold_out": "rows", "labels": 5}, "labels are for new tasks"),
        (LEVELS, {"hold_out": "parents", "cv": 7}, "With 6 parents"),
        (LEVELS, {"hold_out": "future", "order_by": "dya"}, "no order_by column 'dya'"),
        (LEVELS, {"hold_out": "future", "order_by": "country"}, "categories with no order"),
        (LEVELS, {"hold_out": "future", "order_by": np.ones(ROWS)}, "none is later"),
        (LEVELS, {"hold_out": "future", "order_by": [1, 2]}, "each of X's 720 rows"),
        (LEVELS, {"hold_out": "future", "order_by": X["day"].shift()}, "its place in time"),
        (LEVELS, {"hold_out": "future", "order_by": 1 * CLASS}, "second class in more of the earl"),
    ],
)
def test_a_hold_out_that_cannot_be_made_is_refused(task, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(MetaGPClassifier(task), X, CLASS, **options)


def test_a_fold_left_with_one_class_names_the_task_that_took_the_other():
    with pytest.raises(ValueError, match="'F' held out"):
        evaluate(MetaGPClassifier("country"), X, CLASS & (X["country"] == "F"), cv=6)
