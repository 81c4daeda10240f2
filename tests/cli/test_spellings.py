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
