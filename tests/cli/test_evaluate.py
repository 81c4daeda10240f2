from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import tutelage

EVALUATE = "evaluate sources.csv --task site --label outcome --folds 2"


def test_the_scores_are_the_librarys(answer, sources):
    told = answer(f"{EVALUATE} --positive WELL")
    model = tutelage.MetaGPClassifier(task="site", random_state=0)
    X, y = sources.drop(columns="outcome"), sources["outcome"]
    expected = tutelage.evaluate(model, X, y, cv=2, pos_label="well")
    summary = pd.DataFrame(told["summary"]).set_index("method")
    pd.testing.assert_frame_equal(summary, expected.summary, check_names=False)
    assert (told["positive"], told["winner"]) == ("well", None)
    assert {row["task"] for row in told["by_task"]} == set(sources["site"])


def test_the_table_and_the_page_of_the_published_model(run):
    printed = run(f"{EVALUATE} --model cmtmc --report page.html").stdout
    for words in ("model: batch", "gating: pointwise", "pooled boosting", "positive class"):
        assert words in printed
    assert "pooled boosting" in Path("page.html").read_text(encoding="utf-8")


def test_an_existing_score_is_scored_and_every_prediction_is_written(answer, sources, read):
    risk = (sources["age"] / 100).round(2)
    table = sources.assign(risk=risk, case=sources.index + 500, copies=sources.index % 3)
    table.to_csv("sources.csv", index=False)
    flags = "--positive ill --compare risk --ignore case --weight copies --reading single"
    told = answer(f"{EVALUATE} {flags} --predictions out.csv")
    out = pd.read_csv("out.csv", dtype={"task": str}, keep_default_na=False)
    assert out.groupby("method").size().to_dict() == {
        row["method"]: (table["copies"] > 0).sum() for row in told["summary"]
    }
    rows = table.iloc[out["row"] - 2].reset_index(drop=True)  # row 1 is the header
    np.testing.assert_array_equal(
        out[["task", "label", "weight", "case"]], rows[["site", "outcome", "copies", "case"]]
    )
    np.testing.assert_allclose(out["p_ill"][out["method"] == "risk"], risk[out["row"].unique() - 2])
    for row in told["by_task"]:
        own = out[(out["task"] == row["task"]) & (out["method"] == row["method"])]
        loss = log_loss(own["label"] == "ill", own["p_ill"], sample_weight=own["weight"])
        assert row["log_loss"] == pytest.approx(loss)


def test_counts_with_an_exposure_and_a_few_labels(run, sources):
    years = sources.index % 4 + 1
    falls = np.random.default_rng(0).poisson(years * sources["age"] / 40)
    sources.assign(years=years, falls=falls, usual=1.2 * years).to_csv("falls.csv", index=False)
    flags = "--exposure years --labels 5 --compare usual --predictions out.csv --report page.html"
    printed = run(f"evaluate falls.csv --task site --label falls --folds 2 {flags}").stdout
    for text in (printed, Path("page.html").read_text(encoding="utf-8")):
        for words in ("CRPS", "pooled Poisson regression", "usual", "5 labelled rows"):
            assert words in text
    out = pd.read_csv("out.csv")
    assert list(out) == ["row", "task", "fold", "label", "method", "prediction", "lower", "upper"]
    assert set(out.groupby("method").size()) == {80}


def test_refusals(refusal):
    assert "row 2" in refusal(f"{EVALUATE} --compare age")
    assert "names the label" in refusal(f"{EVALUATE} --compare outcome")
    assert "no row is left" in refusal(f"{EVALUATE} --labels 25")
    assert "--outcome classes" in refusal(
        "evaluate sources.csv --task site --label dose --positive 5"
    )
    assert "Did you mean 'ill'" in refusal(f"{EVALUATE} --positive il")
    assert "at least two" in refusal("evaluate new.csv --task site --label outcome")
    assert "--jobs" in refusal(f"{EVALUATE} --jobs 0")


def test_a_score_must_be_in_the_labels_unit(run, refusal, sources):
    table = sources.assign(outcome=sources["age"].map("{}.5%".format), old=sources["age"])
    table.assign(share=sources["age"] / 100).to_csv("sources.csv", index=False)
    assert "never as 52" in refusal(f"{EVALUATE} --compare old")
    assert "52% is 0.52" in run(f"{EVALUATE} --compare share --ignore old").stderr


def test_the_future_is_held_out_by_a_column_that_need_be_no_feature(answer, sources):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(len(sources)) * 7 % 90, "D")
    sources.assign(seen=days.strftime("%d/%m/%Y")).to_csv("sources.csv", index=False)
    flags = "--folds 1 --hold-out future --order-by SEEN --ignore seen"
    told = answer(f"{EVALUATE} {flags}")
    X = sources.drop(columns="outcome")
    model = tutelage.MetaGPClassifier(task="site", random_state=0)
    expected = tutelage.evaluate(
        model, X, sources["outcome"], cv=1, hold_out="future", order_by=days.rename("seen")
    )
    summary = pd.DataFrame(told["summary"]).set_index("method")
    pd.testing.assert_frame_equal(summary, expected.summary, check_names=False)
    assert (told["hold_out"], told["notes"]) == ("future", list(expected.notes))
    assert any("periods start at '2021-02-1" in note for note in told["notes"])
