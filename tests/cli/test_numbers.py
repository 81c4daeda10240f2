"""Numbers, counts and weights through the commands, against the same jobs in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tutelage import MetaGPClassifier, MetaGPRegressor, load

FIT = "fit stays.csv --task site -o m.tutelage"


@pytest.fixture
def stays(run):
    """Five sites in stays.csv, and a sixth in west.csv."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"site": np.repeat([*"abcde", "west"], 30), "age": rng.integers(20, 80, 180)}
    )
    level = np.repeat(rng.normal(0, 0.4, 6), 30) + table["age"] / 50
    table["years"] = rng.uniform(0.5, 4, 180).round(2)
    table["cost"] = (100 * level + rng.normal(0, 10, 180)).round(2)
    table["falls"] = rng.poisson(table["years"] * np.exp(level) / 3)
    table[:150].to_csv("stays.csv", index=False)
    table[150:].to_csv("west.csv", index=False)
    return table


def test_a_measurement_is_a_number_and_predicts_as_in_python(stays, run, answer, read):
    fitted = answer(f"{FIT} --label cost --ignore falls")
    assert (fitted["model"], fitted["outcome"]) == ("MetaGPRegressor", "number")
    X, y = stays[["site", "age", "years"]], stays["cost"]
    model = MetaGPRegressor("site", random_state=0).fit(X[:150], y[:150])
    run("predict m.tutelage west.csv -o out.csv --coverage 0.5")
    out = read("out.csv")
    assert list(out) == [*stays, "prediction", "lower", "upper"]
    assert_allclose(out["prediction"], model.predict(X[150:]))
    assert_allclose(out[["lower", "upper"]], model.predict_interval(X[150:], 0.5))

    stays[150:].assign(cost=y[150:160]).to_csv("few.csv", index=False)
    run("predict m.tutelage few.csv --labelled few.csv -o out.csv")
    adapted = model.adapt(X[150:160], y[150:160])
    assert_allclose(read("out.csv")[["lower", "upper"]], adapted.predict_interval(X[150:]))


def test_an_amount_takes_an_exposure(stays, run, answer, read):
    assert answer(f"{FIT} --label cost --exposure years --ignore falls")["outcome"] == "number"
    stays[150:].assign(years=3 * stays["years"]).to_csv("longer.csv", index=False)
    run("predict m.tutelage west.csv -o once.csv"), run("predict m.tutelage longer.csv -o out.csv")
    assert_allclose(read("out.csv")["prediction"], 3 * read("once.csv")["prediction"])


@pytest.mark.parametrize("given", ["graded.csv --classes 'Low, mid,high,unused'", "graded.parquet"])
def test_ordered_classes_keep_their_order_in_every_command(stays, run, answer, read, given):
    order = ["low", "mid", "high"]
    graded = stays[["site", "age"]].assign(grade=pd.qcut(stays["cost"], 3, order))
    graded[:150].to_csv("graded.csv", index=False), graded[:150].to_parquet("graded.parquet")
    graded[150:].to_csv("new.csv", index=False)
    fitted = answer(f"fit {given} --task site --label grade -o m.tutelage")
    assert (fitted["classes"], fitted["ordered"]) == (order, True)
    run("predict m.tutelage new.csv -o out.csv")
    model = MetaGPClassifier("site", random_state=0).fit(
        graded.iloc[:150, :2], graded["grade"][:150]
    )
    expected = pd.DataFrame(model.predict_proba(graded.iloc[150:, :2]), columns=model.classes_)
    assert_allclose(read("out.csv").filter(like="p_"), expected[order], atol=1e-6)
    assert "rps" in run("validate m.tutelage new.csv --json").stdout
    assert "3 classes, in order: 'low', 'mid', 'high'" in run("inspect m.tutelage").stdout


@pytest.mark.parametrize(
    ("order", "fault"), [("ill", "leaves out 'well'"), ("ill,well,ILL", "twice")]
)
def test_an_order_must_place_each_class_once(refusal, order, fault):
    assert fault in refusal(f"fit sources.csv --task site --label outcome --classes {order} -o m")


def test_an_exposure_makes_a_count_in_every_command(stays, run, answer, read):
    printed = run(f"{FIT} --label falls --exposure YEARS --ignore cost").stdout
    assert "'falls' is a count, with the exposure 'years'" in printed
    X, y = stays[["site", "age", "years"]], stays["falls"]
    model = MetaGPRegressor("site", family="count", exposure="years", random_state=0)
    model.fit(X[:150], y[:150])
    run("predict m.tutelage west.csv -o out.parquet")
    out = pd.read_parquet("out.parquet")
    assert_allclose(out["prediction"], model.predict(X[150:]))
    assert_array_equal(out[["lower", "upper"]], model.predict_interval(X[150:]))
    assert (out["upper"].dtype.kind, out["years"].dtype.kind) == ("i", "f")

    (taught,) = answer("lesson m.tutelage west.csv --size 3 -o l.csv --report l.html")["tasks"]
    assert_allclose(taught["losses"], model.lesson(X[150:], y[150:], 3).losses)
    record = answer("inspect m.tutelage west.csv --report i.html")
    assert (record["exposure_column"], list(record["features"])) == ("years", ["age"])
    assert "predicts the count" in Path("i.html").read_text(encoding="utf-8")


def test_a_label_keeps_the_unit_that_it_had_at_fit(stays, run, refusal, read):
    stays["share"] = (stays.pop("cost") / 3).round()
    with_sign = stays.assign(share=stays["share"].map("{:.0f}%".format))
    with_sign[:150].to_csv("stays.csv", index=False)
    run(f"{FIT} --label share --outcome number --ignore falls")
    predict = "predict m.tutelage west.csv --labelled few.csv -o out.csv"
    predictions = []
    for few in (with_sign, stays.assign(share=stays["share"] / 100)):
        few[150:].to_csv("few.csv", index=False)
        run(predict)
        predictions.append(read("out.csv")["prediction"])
    assert_allclose(*predictions)

    stays[150:].to_csv("few.csv", index=False)
    for line in (
        predict,
        "adapt m.tutelage few.csv -o next.tutelage",
        "fit stays.csv few.csv --task site --label share -o next.tutelage",
    ):
        assert "holds plain numbers, but held percentages" in refusal(line)


def test_an_exposure_keeps_the_unit_that_it_had_at_fit(stays, run, refusal):
    stays[:150].assign(years=pd.to_timedelta(stays["years"] * 365, "D")).to_parquet("stays.parquet")
    run("fit stays.parquet --task site --label falls --exposure years -o m.tutelage")
    message = refusal("predict m.tutelage west.csv -o out.csv")
    assert "'years'" in message
    assert "holds plain numbers, but held durations" in message


def test_a_few_whole_values_stay_classes_with_a_note(stays, run):
    stays.assign(grade=stays["age"] // 10 + 1)[["site", "cost", "grade"]].to_csv(
        "stays.csv", index=False
    )
    assert "--outcome number" in run(f"{FIT} --label grade").stderr
    assert len(load("m.tutelage").classes_) == 6
    assert "--outcome" not in run(f"{FIT} --label grade --outcome number").stderr
    assert load("m.tutelage").family == "normal"


def test_a_weight_column_weighs_and_is_no_feature(run, sources, new):
    weights = np.arange(len(sources)) % 3
    absent = sources.assign(n=weights, age=sources["age"].astype(object).where(weights > 0, "old"))
    absent.to_csv("weighted.csv", index=False)
    run("fit weighted.csv --task site --label outcome --weight n -o m.tutelage")
    X, y = sources.drop(columns="outcome"), sources["outcome"]
    expected = MetaGPClassifier("site", random_state=0).fit(X, y, weights)
    assert_allclose(
        load("m.tutelage").predict_proba(new[list(X)]), expected.predict_proba(new[list(X)])
    )


@pytest.mark.parametrize(
    ("column", "cell", "flags", "message"),
    [
        ("falls", -1, "--label falls --outcome count", "is not a count"),
        ("falls", 1.5, "--label falls --exposure years --outcome count", "is not a count"),
        ("years", 0, "--label falls --exposure years", "is not an exposure"),
        ("years", "", "--label falls --exposure years", "is missing"),
        ("cost", "inf", "--label cost", "is infinite"),
        ("cost", "high", "--label cost", "is not a number"),
        ("years", -2, "--label cost --weight years", "is not a weight"),
        ("years", "", "--label cost --weight years", "is missing"),
    ],
)
def test_a_wrong_cell_is_named(stays, refusal, column, cell, flags, message):
    stays.astype(object).assign(**{column: [*stays[column][:3], cell, *stays[column][4:]]}).to_csv(
        "stays.csv", index=False
    )
    refused = refusal(f"{FIT} {flags}")
    assert f"stays.csv, row 5, column '{column}'" in refused
    assert message in refused


def test_flags_that_contradict_are_refused(stays, run, refusal):
    stays.assign(years=0).to_csv("none.csv", index=False)
    assert "is zero" in refusal(
        "fit none.csv --task site --label cost --weight years -o m.tutelage"
    )
    assert "with classes" in refusal(f"{FIT} --label falls --exposure years --outcome classes")
    assert "both the label and the weight" in refusal(f"{FIT} --label falls --weight falls")
    published = "fit sources.csv --task site --label outcome --model cmtmc -o m.tutelage"
    assert "no weights" in refusal(f"{published} --weight age")
    refused = run("predict sites.tutelage new.csv -o out.csv --coverage 90", code=2)
    assert "--coverage" in refused.stderr
