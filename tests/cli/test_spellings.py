"""The commands and Python read the same spellings alike."""

import numpy as np
import pandas as pd
import pytest

from tutelage import MetaGPClassifier, load

SPELLINGS = {
    "New York": ["New  York", "NEW YORK", " new\xa0york "],
    "Yes": ["Yes.", "YES"],
    "café": ["cafe\u0301", "CAFÉ"],
    "12": ["12.0"],
}
LEVELS = pd.DataFrame({"site": np.repeat(["A", "b"], 40), "x": np.resize(list(SPELLINGS), 80)})
OUTCOME = LEVELS["x"].isin(["Yes", "12"]).astype(int)


def test_each_spelling_of_a_category_is_predicted_as_the_category(run, read):
    LEVELS.assign(y=OUTCOME).to_csv("levels.csv", index=False)
    run("fit levels.csv --task site --label y -o m.tutelage")
    pairs = [(level, typed) for level, spellings in SPELLINGS.items() for typed in spellings]
    clean, typed = (pd.DataFrame({"site": "A", "x": x}) for x in zip(*pairs, strict=True))
    typed.to_csv("typed.csv", index=False)
    run("predict m.tutelage typed.csv -o out.csv")

    model = load("m.tutelage")
    expected = model.predict_proba(clean)[:, 1]
    assert np.abs(expected - 0.5).min() > 0.3  # an unknown category would lie near a half
    np.testing.assert_allclose(read("out.csv")["p_1"], expected)
    np.testing.assert_allclose(model.predict_proba(typed)[:, 1], expected)


@pytest.mark.parametrize(("flag", "tasks"), [("", ["A"]), ("--match-case", ["A", "a"])])
def test_python_tells_tasks_apart_by_case_as_the_commands_do_on_request(answer, flag, tasks):
    X = LEVELS.replace({"site": {"b": "a"}})
    X.assign(y=OUTCOME).to_csv("levels.csv", index=False)
    assert answer(f"fit levels.csv --task site --label y -o m.tutelage {flag}")["tasks"] == tasks
    assert MetaGPClassifier("site").fit(X, OUTCOME).tasks_.tolist() == ["A", "a"]


def test_a_saved_model_reads_its_columns_as_they_were_written_at_fit(run, refusal):
    rng = np.random.default_rng(0)
    share, dose, hour = rng.integers(1, 99, 80), rng.integers(1, 99, 80), rng.integers(0, 24, 80)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 80), "D")
    written = LEVELS[["site"]].assign(
        share=[f"{value}%" for value in share],
        dose=[f"{value},5" for value in dose],
        at=[f"{value}:30" for value in hour],
        seen=days.strftime("%d/%m/%Y"),
    )
    values = written.assign(
        share=share / 100, dose=dose + 0.5, at=pd.to_timedelta(hour + 0.5, "h"), seen=days
    )
    y = share + dose + 4 * hour + days.dayofyear / 3 > 195
    written.assign(y=y).to_csv("written.csv", sep=";", index=False)
    run("fit written.csv --task site --label y -o m.tutelage")
    expected = MetaGPClassifier("site", random_state=0).fit(values, y).predict_proba(values)[:, 1]

    doubtful = days.day <= 12  # these rows alone do not show the order of day and month
    written[doubtful].to_csv("later.csv", index=False)
    run("predict m.tutelage later.csv -o out.parquet")
    by_command = pd.read_parquet("out.parquet").iloc[:, -1]
    np.testing.assert_allclose(by_command, expected[doubtful], atol=1e-4)
    np.testing.assert_allclose(
        load("m.tutelage").predict_proba(written[doubtful])[:, 1], by_command
    )

    written.assign(share=share).to_csv("bare.csv", index=False)
    assert "held percentages (%) at fit" in refusal("predict m.tutelage bare.csv -o out.csv")
    with pytest.raises(ValueError, match="not a number with the unit '%'"):
        load("m.tutelage").predict(written.assign(share=share.astype(str)))
