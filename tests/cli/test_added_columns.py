import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tutelage import load

PREDICT = "predict sites.tutelage new.csv -o out.csv"


def test_reasons_and_intervals_are_python_s(run):
    run(f"{PREDICT} --explain --positive ILL --intervals --coverage 0.8")
    out, model = pd.read_csv("out.csv"), load("sites.tutelage")
    X = out[list(model.schema_.names)]
    assert_allclose(out[["low_ill", "high_ill"]], model.predict_proba_interval(X, 0.8)[:, 0])
    values = model.explain(X, label="ill").drop(columns="baseline")
    assert_allclose(out.filter(like="effect_").abs(), -np.sort(-values.abs(), axis=1)[:, :3])
    by_age = values.abs().idxmax(axis=1) == "age"
    assert by_age.sum() > 15
    assert out["reason_1"][by_age].tolist() == [f"age = {age}" for age in out["age"][by_age]]


def test_by_default_the_reasons_are_for_the_predicted_class(run):
    run(f"{PREDICT} --explain")
    out = pd.read_csv("out.csv")
    sure = out[(out["p_ill"] - 0.5).abs() > 0.4]
    assert sure["prediction"].nunique() == 2
    assert (sure["effect_1"] > 0).all()


@pytest.mark.parametrize(("flag", "positive"), [("--positive ill", "ill"), ("", "well")])
def test_the_positive_class_is_predicted_from_the_threshold_up(run, flag, positive):
    run(f"{PREDICT} --threshold 0.05 {flag}")
    out = pd.read_csv("out.csv")
    assert out[f"p_{positive}"].between(0.05, 0.5).any()
    assert (out["prediction"] == positive).equals(out[f"p_{positive}"] >= 0.05)


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("--threshold 20", "from 0 to 1"),
        ("--threshold nan", "from 0 to 1"),
        ("--threshold 0.2 --positive sick", "no class 'sick'. Choose from 'ill', 'well'"),
        ("--positive ill", "goes with --threshold"),
    ],
)
def test_flags_that_make_no_sense(refusal, flags, fault):
    assert fault in refusal(f"{PREDICT} {flags}")
