"""`tutelage lesson --learner`."""

from pathlib import Path

import pandas as pd
import pytest

from tutelage.cli.teach import LearnerName
from tutelage.cli.teach.lessons import ESTIMATORS

LESSON = "lesson sources.csv --time-limit 0"


def test_each_name_has_an_estimator():
    assert list(LearnerName) == list(ESTIMATORS)


@pytest.mark.parametrize(
    ("learner", "label", "metric"),
    [("logistic", "outcome", "error rate"), ("svm", "dose", "root mean squared error")],
)
def test_the_rows_are_written_as_the_file_has_them(
    run, answer, read, sources, learner, label, metric
):
    told = answer(f"{LESSON} --learner {learner} --label {label} --size 4 -o out.csv")
    out, labelled = read("out.csv"), sources.dropna(subset=label)
    expected = labelled.iloc[told["indices"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(out[sources.columns], expected)
    assert (out["step"].tolist(), told["metric"]) == ([1, 2, 3, 4], metric)
    assert out["loss"].iloc[-1] == pytest.approx(told["loss"])
    assert told["held_out"]["rows"] == len(labelled) // 4


def test_the_fewest_rows_and_their_page(run):
    Path("line.csv").write_text("x,y\n" + "".join(f"{x / 7},<{x > 9}>\n" for x in range(20)))
    result = run("lesson line.csv --learner KNN --label y --max-error 0 --report page.html")
    assert "Chose 2 of 15 rows, on which the error rate is 0." in result.stdout
    assert result.stdout.count("<True>") == 1
    assert "task" not in result.stderr
    page = Path("page.html").read_text(encoding="utf-8")
    assert (page.count("<img"), page.count("&lt;True&gt;"), "<True>" in page) == (2, 1, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sources.csv --label outcome", "or DATA with --learner"),
        ("sources.csv --learner tree", "needs --label"),
        ("sites.tutelage new.csv --learner tree --label outcome", "takes the place of MODEL"),
        ("sites.tutelage new.csv --max-error 0.1", "--max-error needs --learner"),
        ("new.csv --learner tree --label outcome --size 20 --max-error 0", "Leave out --size"),
        ("new.csv --learner lda --label age --outcome number", "cannot go with --outcome"),
        ("new.csv --learner tree --label outcome -o new.csv", "also an input"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(f"lesson {line}")
