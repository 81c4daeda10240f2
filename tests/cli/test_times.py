from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tutelage

FIT = "fit times.csv --task site --time days --event status -o times.tutelage"


@pytest.fixture
def table(run):
    rng, rows = np.random.default_rng(0), 150
    age = rng.integers(30, 90, rows)
    ends = rng.exponential(size=(3, rows)) * [np.full(rows, 90), np.exp(7 - age / 20), 80 + 0 * age]
    status = np.array(["Alive", "stroke", "other"])[ends.argmin(axis=0)]
    columns = {"age": age, "days": ends.min(axis=0).round(), "status": status}
    table = pd.DataFrame({"site": np.repeat(list("abc"), 50), **columns})
    table.to_csv("times.csv", index=False)
    return table


def test_the_commands_give_what_python_does(table, run, read, answer, refusal):
    events = (table["status"] != "Alive").sum()
    assert f"{events} events" in run(f"{FIT} --censored alive").stdout
    run("predict times.tutelage times.csv --at 10 --at 30 --intervals --explain -o out.csv")
    X, y = table[["site", "age"]], table[["days", "status"]].set_axis(["time", "event"], axis=1)
    model = tutelage.MetaGPSurvival("site", censored="Alive", random_state=0).fit(X, y)
    written, expected = read("out.csv"), model.predict_risk(X, [10, 30], cause="stroke")
    np.testing.assert_allclose(written[["risk_stroke_10", "risk_stroke_30"]], expected, atol=1e-4)
    assert written["risk_30"].between(written["low_30"], written["high_30"]).all()

    found = answer("validate times.tutelage times.csv --at 30 --positive stroke --summary s.json")
    brier = tutelage.validate(model, X, y, horizon=30, pos_label="stroke").summary["brier"].iloc[0]
    assert found["summary"][0]["brier"] == pytest.approx(brier, abs=1e-4)
    assert answer("combine s.json")["summary"] == found["summary"]
    assert answer("combine s.json --at 30")["summary"] == found["summary"]
    assert "s.json is of the risk by 30, not by 20" in refusal("combine s.json --at 20")

    table[:50].assign(site="new", case=range(50)).to_csv("site.csv", index=False)
    run("suggest times.tutelage site.csv --id case --size 4 -o ask.csv")
    assert read("ask.csv")[["days", "status"]].isna().all().all()
    assert answer("adapt times.tutelage site.csv --id case -o adapted.tutelage")["labels"] == 50
    assert answer("adapt times.tutelage ask.csv --id case -o adapted.tutelage")["labels"] == 0
    run("predict times.tutelage site.csv --labelled site.csv -o out.csv")
    run("lesson times.tutelage site.csv --size 3 -o lesson.csv")
    assert "stroke" in run("inspect times.tutelage --report page.html").stdout


def test_evaluate_writes_each_rows_time_and_event(table, run, read):
    flags = "--task site --time days --event status --censored Alive --at 20 --folds 2"
    assert "pooled Cox model" in run(f"evaluate times.csv {flags} --predictions out.csv").stdout
    rows = read("out.csv").query("method == 'mixture'").sort_values("row")
    assert (
        rows[["time", "event"]].to_numpy().tolist() == table[["days", "status"]].to_numpy().tolist()
    )


def test_the_future_notes_follow_up_that_runs_on_and_takes_a_gap(table, run, answer, refusal):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.index % 50, "D")
    table.assign(seen=days).to_csv("times.csv", index=False)
    line = (
        "evaluate times.csv --task site --time days --event status --censored Alive --at 20 "
        "--folds 1 --hold-out future --order-by seen --ignore seen"
    )
    (note,) = (note for note in answer(line)["notes"] if "cannot be censored" in note)
    assert "--gap" in note
    assert "the earliest is 25 before" in refusal(f"{line} --gap 30")


def test_bad_follow_up_is_refused(table, refusal):
    assert "--censored" in refusal(FIT)
    assert "should mark a censored row" in refusal(f"{FIT} --censored alvie")
    assert "--label cannot go" in refusal(f"{FIT} --label age")
    assert "both --time and --event" in refusal("fit times.csv --time days -o m.tutelage")
    assert "--at is for" in refusal("predict sites.tutelage new.csv --at 3 -o out.csv")
    for column, cell, message in [
        ("days", -1, "from 0 up"),
        ("days", None, "is missing"),
        ("status", None, "is missing"),
    ]:
        table.assign(**{column: table[column].mask(table.index == 4, cell)}).to_csv(
            "times.csv", index=False
        )
        assert message in refusal(f"{FIT} --censored Alive")
    assert not Path("times.tutelage").exists()
