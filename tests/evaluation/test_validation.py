"""`validate`, its summaries and `combine`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from tutelage import (
    CMTMCClassifier,
    MetaGPClassifier,
    MetaGPRegressor,
    combine,
    evaluate,
    load,
    plots,
    validate,
)
from tutelage.report.evaluation import evaluation_page

RNG = np.random.default_rng(0)
SITE = np.arange(12).repeat(60)
X = pd.DataFrame({"site": [f"s{k}" for k in SITE], "x": RNG.normal(size=720)})
ETA = X["x"] + np.tile([-1.2, 0.3, 0.8], 4)[SITE]
GRADES = pd.cut(ETA + RNG.logistic(size=720), [-99, -1, 1, 99], labels=["low", "mid", "high"])
LABELS = {
    "classes": pd.Series(np.where(RNG.random(720) < expit(ETA), "ill", "well")),
    "unordered": GRADES.astype(str),
    "ordered": GRADES,
    "number": 10 + ETA + RNG.normal(size=720),
    "amount": np.exp(ETA / 2) * RNG.gamma(1, 1, 720) * (RNG.random(720) < 0.5),
    "count": pd.Series(RNG.poisson(np.exp(ETA / 2))),
}
OLD, NEW, Y = SITE < 6, SITE >= 6, LABELS["classes"]
OPTIONS = {"task": "site", "n_basis": 12, "context": False, "random_state": 0}


def fitted(kind, **options):
    options = OPTIONS | options
    if kind in ("number", "amount", "count"):
        model = MetaGPRegressor(family="count" if kind == "count" else "normal", **options)
    else:
        model = MetaGPClassifier(**options)
    return model.fit(X[OLD], LABELS[kind][OLD])


@pytest.fixture(scope="module")
def model():
    return fitted("classes")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(model, site, y=Y, name=None, **options):
    rows = np.isin(SITE, site)
    validate(model, X[rows], y[rows], **options).save_summary(path := name or f"{site}.json")
    return path


def assert_alike(found, expected):
    for table in ("summary", "by_task", "heterogeneity"):
        pd.testing.assert_frame_equal(getattr(found, table), getattr(expected, table), rtol=1e-4)
    assert (found.findings, found.notes) == (expected.findings, expected.notes)


def test_the_scores_are_of_the_models_own_predictions_and_nothing_is_fitted(model, monkeypatch):
    in_use = LogisticRegression().fit(X[["x"]][OLD], Y[OLD])
    for kind in (MetaGPClassifier, LogisticRegression):
        monkeypatch.setattr(kind, "fit", None)
    rows = SITE == 7
    result = validate(model, X[rows], Y[rows], pos_label="ill", baselines={"in use": in_use})
    given = {
        "mixture": model.adapt(X[rows]).predict_proba(X[rows]),
        "each row alone": model.predict_proba(X[rows]),
        "in use": in_use.predict_proba(X[["x"]][rows]),
    }
    for method, p in given.items():
        expected = log_loss(Y[rows], p), roc_auc_score(Y[rows] == "ill", p[:, 0])
        assert tuple(result.summary.loc[method, ["log_loss", "auc"]]) == pytest.approx(expected)
    own = result.by_task.loc["s7"].loc["mixture"]
    assert result.heterogeneity["low"]["mixture", "auc"] == own["auc_low"]
    assert result.verdict.startswith("Over 1 task and 60 rows")


@pytest.mark.parametrize("kind", LABELS)
def test_combined_summaries_equal_one_validation_of_all_the_tasks(kind):
    model, y = fitted(kind), LABELS[kind]
    model.save("model.tutelage")
    weights = np.arange(720) % 3 + 0.5
    score = expit(X["x"]) if kind not in ("ordered", "unordered") else np.full((720, 3), 1 / 3)

    def validated(model, rows):
        options = {"sample_weight": weights[rows], "baselines": {"old": score[rows]}}
        return validate(model, X[rows], y[rows], pos_label="ill" if y is Y else None, **options)

    for number, sites in enumerate([[11], [6, 9], [7], [8, 10]]):
        at_site = load("model.tutelage").set_params(n_jobs=1, reading="batch") if number else model
        validated(at_site, np.isin(SITE, sites)).save_summary(f"{number}.json")
    combined = combine([f"{number}.json" for number in range(4)])
    assert_alike(combined, validated(model, NEW))
    combined.save_summary("region.json")
    assert_alike(combine("region.json"), combined)


def test_sites_whose_rarer_classes_differ_are_combined_as_one(model):
    paths = [summary(model, site) for site in (6, 8, 9)]
    assert {json.loads(Path(p).read_text())["outcome"]["positive"] for p in paths} == {
        "ill",
        "well",
    }
    rows = np.isin(SITE, (6, 8, 9))
    for pos_label in (None, "ill", "well"):
        combined = combine(paths, pos_label=pos_label)
        whole = validate(model, X[rows], Y[rows], pos_label=pos_label)
        assert_alike(combined, whole)
        curves = [
            plots.calibration(r, ax=Figure().add_subplot()).lines[0] for r in (combined, whole)
        ]
        heights = [np.interp([0.4, 0.6], *curve.get_data()) for curve in curves]
        np.testing.assert_allclose(*heights, atol=0.08)
    assert "combines the sites" in evaluation_page(combined)


def test_a_score_that_sites_read_as_of_different_classes_is_refused(model):
    paths = [summary(model, site, baselines={"old": np.full(60, 0.4)}) for site in (6, 8)]
    with pytest.raises(ValueError, match="read 'old' in another way"):
        combine(paths)


def test_a_summary_does_not_grow_with_the_rows(model):
    sizes = []
    for copies in (2, 20):
        rows = np.flatnonzero(SITE == 6).repeat(copies)
        validate(model, X.iloc[rows], Y.iloc[rows]).save_summary("s.json")
        sizes.append(len(Path("s.json").read_text().splitlines()))
    assert sizes[1] <= sizes[0] + 80 < 400


def test_summaries_that_do_not_belong_together_are_refused(model):
    first = summary(model, 6, pos_label="ill")
    refused = {
        "different models": summary(fitted("classes", n_basis=8), 7),
        "'s6' is in both 6.json and both.json": summary(model, [6, 8], name="both.json"),
        "another outcome": summary(model, 9, pos_label="well"),
        "different models.*adapted": summary(model.adapt(X[-9:], Y[-9:]), 10),
    }
    for message, other in refused.items():
        with pytest.raises(ValueError, match=message):
            combine([first, other])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: text.replace('"rows": 60', '"rows": 61'), "has changed since"),
        (lambda text: text.replace('"groups"', '"grapes"'), "is damaged"),
        (lambda text: "[1]", "not a summary"),
        (lambda text: "[" * 100_000, "not a summary"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer Tutelage"),
    ],
)
def test_a_damaged_summary_is_refused_by_name(model, change, message):
    path = Path(summary(model, 6))
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=f"6.json.*{message}"):
        combine([path])


def test_a_summary_that_an_editor_saved_again_is_whole(model):
    path = Path(summary(model, 6))
    before = combine([path])
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert_alike(combine([path]), before)


def test_a_baseline_that_one_site_lacks_is_left_out_with_a_note(model):
    paths = [summary(model, 6, baselines={"old": np.full(60, 0.4)}), summary(model, 7)]
    assert combine(paths).baselines == ()
    assert "left out: 'old'" in " ".join(combine(paths).notes)


def test_tasks_that_the_model_has_learned_from_get_a_note(model):
    adapted = model.adapt(X[-9:], Y[-9:])
    notes = combine([summary(adapted, site) for site in (2, 7, 11)]).notes
    assert sum("labelled rows of 's2', 's11', so" in note for note in notes) == 1
    assert "labelled rows" not in " ".join(validate(model, X[NEW], Y[NEW]).notes)


def test_a_fixed_model_needs_no_task_column_and_a_plain_one_takes_its_files_name(model):
    rows = SITE == 7
    site = model.for_task(X[rows])
    result = validate(site, X[["x"]][rows], Y[rows])
    assert result.by_task.index.unique("task").tolist() == ["s7"]
    np.testing.assert_allclose(result.probabilities["mixture"], site.predict_proba(X[rows]))
    plain = MetaGPClassifier(n_basis=12, random_state=0).fit(X[["x"]][OLD].to_numpy(), Y[OLD])
    for name, task in {"leeds": 6, "york": 7}.items():
        here = task == SITE
        validate(plain, X[["x"]][here].to_numpy(), Y[here]).save_summary(f"{name}.json")
    assert combine(["leeds.json", "york.json"]).by_task.index.unique(0).tolist() == [
        "leeds",
        "york",
    ]


def test_an_adapted_model_is_used_as_it_stands(model):
    adapted, rows = model.adapt(X[SITE == 7][:5]), np.isin(SITE, (7, 8))
    result = validate(adapted, X[rows], Y[rows])
    assert list(result.probabilities) == ["mixture"]
    np.testing.assert_allclose(result.probabilities["mixture"], adapted.predict_proba(X[rows]))


def test_the_published_model_and_a_site_with_one_class():
    model = CMTMCClassifier(task="site", random_state=0).fit(X[OLD][::6], Y[OLD][::6])
    rows = (SITE == 6) & (Y == "well")
    result = validate(model, X[rows], Y[rows])
    assert result.by_task["observed_expected"].iloc[0] == 0
    assert "nan" not in " ".join(result.findings)
    assert "Calibration" in evaluation_page(result)


def test_a_biased_score_of_a_number_loses_to_the_model_whose_spread_it_borrows():
    model, y = fitted("number"), LABELS["number"]
    same = validate(model, X[NEW], y[NEW]).predictions["mixture"]["prediction"].to_numpy()
    result = validate(model, X[NEW], y[NEW], baselines={"same": same, "high": same + 3})
    assert result.summary.loc["same", "difference"] == pytest.approx(0, abs=1e-9)
    assert result.summary.loc["high", "difference_low"] > 0


def test_bad_arguments_are_named(model):
    calls = {
        "takes a fitted Tutelage model": lambda: validate(MetaGPClassifier("site"), X, Y),
        "no task column 'site'": lambda: validate(model, X[["x"]], Y),
        "hold 'dead'": lambda: validate(model, X, Y.mask(SITE == 7, "dead")),
        "fit 'b' first": lambda: validate(model, X, Y, baselines={"b": LogisticRegression()}),
        "at least one summary": lambda: combine([]),
        "Use validate": lambda: evaluate(model, X[:180:3], Y[:180:3], cv=2).save_summary("s.json"),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
