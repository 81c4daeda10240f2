"""`tutelage teach`: the example specs, pools, outputs and mistakes."""

import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

EXAMPLES = Path(__file__).parents[3] / "examples"
COLOURS = (EXAMPLES / "categories.toml").read_text()
POOLED = 'pool = "rows.csv"\n' + COLOURS


@pytest.mark.parametrize(
    ("name", "size", "impedance"),
    [
        ("categories", 10, 3 - stats.dirichlet.logpdf([0.1, 0.3, 0.6], [6, 5, 9])),
        ("threshold", 2, np.log(0.1) + 1),
        ("two_models", 2, np.log1p(np.exp(-2)) + 0.2),
        ("gaussian", 4, 6.150),
        ("singletons", 4, 0.4),
        ("sceptic", 59, -np.log(np.ptp(stats.beta.cdf([0.2, 0.4], 23, 56)))),
    ],
)
def test_each_example_gives_its_known_answer(run, answer, name, size, impedance):
    result = answer(f"teach {name}.toml -o out.csv")
    assert (result["size"], result["optimal"]) == (size, True)
    assert result["impedance"] == result["lower_bound"] == pytest.approx(impedance, abs=1e-4)
    assert result["random"]["median"] > impedance
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.DataFrame(result["examples"]))


def test_the_text_has_examples_beliefs_scores_and_the_caution(run):
    result = run("teach sceptic.toml")
    words = " ".join(result.stdout.split())
    assert "no response 38 response 21" in words
    low, high = stats.beta.interval(0.95, 23, 56)
    assert f"{23 / 79:.5g} {low:.5g} {high:.5g}" in words
    for part in ("Impedance 0.0513", "Lower bound 0.0513", "random sets of 59", "never a sample"):
        assert part in words
    assert not result.stderr


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('learner="GammaPoisson"\ntarget=3\nprior={shape=1,rate=1}', ["count"]),
        ('learner="GammaExponential"\ntarget=3\nprior={shape=1,rate=1}', ["wait"]),
        ('learner="NormalMean"\ntarget=3\nprior={mean=0,cov=1,noise_cov=1}', ["x"]),
        (
            'learner="NormalMean"\ntarget=[3]\nnames=["h"]\nprior={mean=[0],cov=1,noise_cov=1}',
            ["h"],
        ),
        (
            'learner="BayesianRegression"\ntarget=[1,2]\nnames=["age","dose"]\n'
            "prior={mean=[0,0],cov=1,noise_var=1,max_norm=1,max_response=9}",
            ["age", "dose", "y"],
        ),
        (
            'learner="NaiveBayes"\nnames=["ham","spam"]\nfeatures=["hi","win"]\neffort.word_cost=0.1\n'
            "target={classes=[0.5,0.5],words=[[0.9,0.1],[0.2,0.8]]}\n"
            "prior={class_alpha=[1,1],word_alpha=[1,1]}",
            ["hi", "win", "class_label"],
        ),
        (
            'learner="ConceptClass"\ntarget=0\nprior.table=[[0,0,0],[1,0,0],[0,1,0],[0,0,1]]',
            ["item", "label"],
        ),
    ],
)
def test_a_written_lesson_is_a_pool_that_teaches_the_same(spec, run, answer, text, columns):
    made = answer(spec(f"{text}\neffort.size=3") + " -o made.xlsx")
    assert list(pd.read_excel("made.xlsx", engine="calamine")) == columns
    line = spec(f'{text}\neffort.size=3\npool="made.xlsx"')
    assert answer(line)["impedance"] == pytest.approx(made["impedance"])
    assert "from the pool" in run(line).stdout


def test_a_pools_own_rows_are_written_in_teaching_order(spec, run):
    rows = "id;Colour;price\n007; RED;0,1\n008;Blue;5,0\n=1+1;blue ;0,1\n010;green;0,2\n"
    text = COLOURS.replace("cost = 0.3", '[pool]\nfile = "rows.csv"\ncolumns = ["colour"]')
    run(spec(text + 'cost_column = "price"', rows=rows) + " -o out.csv")
    assert Path("out.csv").read_text() == "id;Colour;price;pool_row\n'=1+1;blue ;0,1;4\n"


def test_a_pool_is_found_beside_its_spec_and_never_overwritten(spec, answer, refusal):
    spec(POOLED, rows="colour\nblue\nred\n")
    Path("far").mkdir()
    for name in ("spec.toml", "rows.csv"):
        Path(name).rename(Path("far", name))
    assert answer("teach far/spec.toml")["examples"] == [{"colour": "blue", "pool_row": 2}]
    assert "also an input" in refusal("teach far/spec.toml -o far/rows.csv")


def test_true_and_false_in_a_pool_are_one_and_zero(spec, answer, refusal):
    text = 'learner="BetaBernoulli"\ntarget=0.9\nprior={a=1,b=1}\neffort.size=2\npool="rows.csv"'
    assert answer(spec(text, rows="cured\nTRUE\nFALSE\ntrue\n"))["indices"] == [0, 2]
    assert "in 'names'" in refusal(spec(text, rows="cured\nyes\nno\n"))
    text = 'learner="ConceptClass"\ntarget=0\nprior.table=[[true],[false]]\npool="rows.csv"'
    assert answer(spec(text, rows="item,label\n0,FALSE\n0,TRUE\n"))["indices"] == [1]


def test_a_quantile_that_overflows_is_shown_as_infinite(run):
    shown = " ".join(run("teach gaussian.toml").stdout.split())
    assert "variance x1 1 - inf inf" in shown
    if stats.t.ppf(0.975, df=1e-5) != 1e100:  # where older SciPy stops
        assert "mean x1 0 - -inf inf" in shown


def test_an_empty_lesson_says_so(spec, run):
    line = spec(COLOURS.replace("cost = 0.3", "cost = 30"))
    assert "show nothing" in run(f"{line} -o out.csv --report out.html").stdout
    assert Path("out.csv").read_text() == "category\n"


def test_a_large_lesson_is_cut_short_on_the_screen(spec, run):
    zeros = [0] * 12
    text = f'learner="NormalInverseWishart"\neffort.size=40\ntarget={{mean={zeros},cov=1}}\n'
    result = run(spec(text + f"prior={{mean={zeros},kappa=1,dof=13,scale=1}}"))
    assert "Not shown: 10 more rows and 2 more columns." in result.stdout


def test_names_stay_text_in_the_terminal_and_the_report(spec, run):
    line = spec(COLOURS.replace('"blue"', '"[bold]<script>\\u001b[2J"'))
    assert "[bold]<script>\\x1b[2J" in run(f"{line} --report out.html").stdout
    page = Path("out.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_the_report_names_words_and_classes_apart(spec, run):
    line = spec(
        """learner = "NaiveBayes"
        names = ["ham", "spam"]
        features = ["free", "lunch"]
        [prior]
        class_alpha = [1, 1]
        word_alpha = [[1, 1], [1, 1]]
        [target]
        classes = [0.5, 0.5]
        words = [[0.2, 0.8], [0.9, 0.1]]
        [effort]
        cost = 0.1
        word_cost = 0.1
        """
    )
    run(f"{line} --report out.html")
    page = Path("out.html").read_text(encoding="utf-8")
    figures = b"".join(map(b64decode, re.findall(r'base64,([^"]+)', page))).decode()
    assert ">free (class 1)<" in figures
    assert "spam (class" not in figures


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace(" = ", "\xa0=\xa0"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("[prior]\nalpha", "[Prior]\n\tAlpha").replace("0.3\n", '"0.3"\n'),
        lambda text: text.replace("DirichletCategorical", " dirichlet-categorical"),
    ],
)
def test_a_spec_may_be_saved_in_other_ways(spec, answer, save):
    result = answer(spec(save(COLOURS.replace("blue", "bleu foncé"))))
    shown = [example["category"] for example in result["examples"]]
    assert sorted(shown) == ["bleu foncé"] * 8 + ["green"] * 2


@pytest.mark.parametrize("name", ["σ²", "µ", "Ωm²", "½", "日本"])
def test_a_spec_is_read_as_utf_8(spec, answer, name):
    text = f'learner="NormalMean"\ntarget=1\nnames=["{name}"]\neffort.size=1\n'
    result = answer(spec(text + "prior={mean=0,cov=1,noise_cov=1}"))
    assert result["examples"] == [{name: 2}]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5), ("utf-16", 1)])
def test_a_spec_in_another_encoding_is_refused(spec, refusal, encoding, line):
    message = refusal(spec(COLOURS.replace("blue", "foncé").encode(encoding)))
    assert f"spec.toml: Line {line} is not UTF-8" in message


@pytest.mark.parametrize(
    ("name", "old", "new", "parts"),
    [
        ("categories", "cost =", "cots =", ["'effort.cots'", "Did you mean 'cost'"]),
        ("categories", "alpha", "alhpa", ["'prior.alhpa'", "Did you mean 'alpha'"]),
        ("categories", "alpha = [6, 3, 1]", "", ["'prior.alpha' is missing"]),
        ("categories", "target =", "tagret =", ["'tagret'", "Did you mean 'target'"]),
        ("categories", "[effort]", "", ["'prior.cost'", "under [effort]"]),
        ("categories", "cost = 0.3", 'cost = 0.3\npool = "a.csv"', ["'effort.pool'", "top"]),
        ("categories", "cost = 0.3", "cost = 0,3", ["line 11", "cost = 0,3", "0.25"]),
        ("categories", '"red"', "“red”", ["line 5", "straight quotes"]),
        ("categories", "cost = 0.3", 'cost = "cheap"', ["'effort.cost'", "'cheap'"]),
        ("categories", "cost = 0.3", "cost = true", ["'effort.cost'", "not true or false"]),
        ("categories", "cost = 0.3", "cost = 0.3\nCost = 1", ["'cost' is given twice"]),
        ("categories", "cost = 0.3", "size = 2.5", ["'effort.size'"]),
        ("categories", "cost = 0.3", "size = 1e12", ["limit"]),
        ("categories", "cost = 0.3", "", ["'effort' is missing", "[effort]"]),
        ("categories", "cost = 0.3", "cost = 0", ["Give a cost above 0"]),
        ("categories", "[prior]", "", ["'alpha' is not a known key", "under [prior]"]),
        ("categories", "[6, 3, 1]", "[6, 3, true]", ["'prior.alpha'", "true or false"]),
        ("categories", "[6, 3, 1]", "1", ["alpha must be a list of numbers, not 1."]),
        ("gaussian", "[0, 0, 0]", "[0, 0, false]", ["'target.mean'", "true or false"]),
        ("two_models", "loc = 0.25", "loc = true", ["'prior.models[1].loc'", "true or false"]),
        ("gaussian", "cost = 1", "within = 0.1", ["does not take within"]),
        ("categories", "cost = 0.3", "confidence = 0.9", ["confidence needs within"]),
        ("categories", "Dirichlet", "Dirchlet", ["'learner'", "'DirichletCategorical'?"]),
        ("categories", "[6, 3, 1]", "[6, -3, 1]", ["[prior]", "alpha[1] is -3"]),
        ("categories", "0.1, 0.3, 0.6", "10, 30, 60", ["target must sum to 1"]),
        ("categories", ', "blue"', "", ["'names' has 2", "3"]),
        ("categories", '"blue"', '"red"', ["'names' repeats 'red'"]),
        ("categories", "learner", 'pool = "gone.csv"\nlearner', ["'pool'", "gone.csv"]),
        ("gaussian", "cov =", "covariance =", ["'target.covariance'"]),
        ("gaussian", '"auto"', '"fast"', ["'method'", "two_step"]),
        ("two_models", '"norm"', '"normal"', ["'prior.models[0].distribution'", "'norm'?"]),
        ("two_models", "loc = 0.25", "mean = 0.25", ["'prior.models[1].mean'"]),
        ("two_models", 'target = "left"', 'target = "lfet"', ["'target'", "'left'?"]),
        ("threshold", "separation = 0.1", "separation = 0", ["'effort.separation'"]),
    ],
)
def test_a_mistake_names_the_key(spec, refusal, name, old, new, parts):
    message = refusal(spec((EXAMPLES / f"{name}.toml").read_text().replace(old, new)))
    assert [part for part in ["spec.toml", *parts] if part not in message] == []


@pytest.mark.parametrize(
    ("rows", "parts"),
    [
        ("colour\nred\nbleu\n", ["rows.csv, row 3", "'bleu'"]),
        ("colour\n0\n3\n", ["row 3", "from 0 to 2"]),
        ("id,colour\n1,red\n", ["'pool.columns'", "'id', 'colour'"]),
    ],
)
def test_a_mistake_in_the_pool_names_the_cell(spec, refusal, rows, parts):
    message = refusal(spec(POOLED, rows=rows))
    assert [part for part in parts if part not in message] == []


@pytest.mark.parametrize("content", [b"", bytes(range(256)), b"a=" + b"[" * 5000, b'a = "'])
def test_a_file_that_is_no_spec_is_refused(spec, refusal, content):
    assert "spec.toml" in refusal(spec(content))


def test_a_target_that_may_be_a_name_or_a_position_is_refused(spec, refusal):
    text = (EXAMPLES / "two_models.toml").read_text()
    numbered = text.replace('"left"', "1").replace('"right"', "2")
    assert "may be a name or a position" in refusal(spec(numbered))


def test_a_linear_learner_needs_no_effort(spec, answer, tmp_path):
    path = spec(
        'learner = "logistic learner"\ntarget = [1, -2, 0.5]\nnames = ["a", "b"]\n'
        "[prior]\npenalty = 2\nfit_intercept = true"
    )
    told = answer(f"{path} --report {tmp_path / 'page.html'}")
    out = pd.DataFrame(told["examples"])
    model = LogisticRegression(C=0.5, tol=1e-10).fit(out[["a", "b"]], out["label"])
    assert np.append(model.coef_, model.intercept_) == pytest.approx([1, -2, 0.5], abs=1e-5)
    beliefs = {row["parameter"]: row["posterior"] for row in told["beliefs"]}
    assert beliefs == pytest.approx({"weight a": 1, "weight b": -2, "intercept": 0.5})


def test_the_rows_of_a_pool_may_repeat(spec, answer):
    Path("rows.csv").write_text("outcome\n0\n1\n")
    path = spec(
        'learner = "BetaBernoulli"\ntarget = 0.75\nprior = {a = 1, b = 1}\neffort.size = 4\n'
        'pool = {file = "rows.csv", repeats = true}'
    )
    assert sorted(row["pool_row"] for row in answer(path)["examples"]) == [2, 3, 3, 3]
