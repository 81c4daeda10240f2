from pathlib import Path

import pandas as pd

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


def test_refusals(refusal):
    assert "Did you mean 'ill'" in refusal(f"{EVALUATE} --positive il")
    assert "at least two" in refusal("evaluate new.csv --task site --label outcome")
    assert "--jobs" in refusal(f"{EVALUATE} --jobs 0")
