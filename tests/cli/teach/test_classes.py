"""`tutelage teach` with a [[prior]] table for each pupil."""

import re
from base64 import b64decode
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

CLASS = (Path(__file__).parents[3] / "examples" / "classroom.toml").read_text()
A, B = np.array([[1, 2, 1, 5, 6, 9], [12, 6, 1, 4, 2, 1]])
HEADS, TAILS = np.indices((30, 30)).reshape(2, -1, 1)
IMPEDANCES = 0.1 * (HEADS + TAILS) - stats.beta.logpdf(0.5, A + HEADS, B + TAILS)
PAIR = """learner = "BetaBernoulli"
target = 0.5
prior = [{a = 1, b = 9, name = "<script>"}, {a = 6, b = 2, weight = 3}]
"""


def test_the_example_gives_the_best_lesson_for_its_worst_pupil(answer):
    result = answer("teach classroom.toml")
    best = IMPEDANCES[IMPEDANCES.max(axis=1).argmin()]
    assert (result["impedance"], result["optimal"]) == (pytest.approx(best.max()), True)
    assert (result["learner"], result["goal"]) == ("BetaBernoulli", "worst")
    pupils, own = pd.DataFrame(result["pupils"]), IMPEDANCES.min(axis=0)
    assert pupils["loss"].tolist() == pytest.approx(best - result["effort"])
    assert pupils["regret"].tolist() == pytest.approx(best - own)
    assert result["regret"] == pytest.approx(best.max() - own.max())
    beliefs = pd.DataFrame(result["beliefs"])
    assert beliefs["pupil"].tolist() == pupils["pupil"].tolist()
    assert beliefs["prior"].tolist() == pytest.approx(A / (A + B))


def test_groups_are_written_with_their_numbers(spec, answer):
    result = answer(spec(PAIR + "groups = 2\neffort.size = 2") + " -o out.csv")
    assert Path("out.csv").read_text() == "outcome,group\n1,1\n1,1\n0,2\n0,2\n"
    losses = -stats.beta.logpdf(0.5, [3, 6], [9, 4])
    assert result["impedance"] == pytest.approx(losses @ [0.25, 0.75])
    assert result["impedance"] < result["one_lesson"]["impedance"]
    assert [(p["pupil"], p["group"], p["weight"]) for p in result["pupils"]] == [
        ("<script>", 1, pytest.approx(0.25)),
        ("2", 2, pytest.approx(0.75)),
    ]
    assert [group["loss"] for group in result["groups"]] == pytest.approx(losses)


def test_groups_take_rows_of_a_pool(spec, run):
    text = PAIR + 'groups = 2\neffort.size = 1\npool = "rows.csv"'
    run(spec(text, rows="id,outcome\na,0\nb,1\n") + " -o out.csv")
    assert Path("out.csv").read_text() == "id,outcome,pool_row,group\nb,1,3,1\na,0,2,2\n"


@pytest.mark.parametrize("guesses", ['["Yes", "yes", "no"]', "[1, true, 0]"])
def test_guesses_reweigh_the_candidates(spec, answer, guesses):
    result = answer(spec(f'{PAIR}names = ["no", "yes"]\nguesses = {guesses}\neffort.size = 0'))
    joint = np.array([0.1 * 0.1 * 0.9, 3 * 0.75 * 0.75 * 0.25])
    assert [pupil["weight"] for pupil in result["pupils"]] == pytest.approx(joint / joint.sum())


def test_a_guess_may_have_several_columns(spec, answer):
    text = 'learner = "Threshold"\ntarget = 0.5\nprior = [{high = 1}, {high = 2}]\n'
    result = answer(spec(text + "guesses = [[0.5, 1]]\neffort.size = 0"))
    assert [pupil["weight"] for pupil in result["pupils"]] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("effort.size = 2", "sharing one costs"),
        ("effort.within = 0.3", "more examples"),
        ("effort.size = 2\ngroups = 2", "In 2 groups, the impedance is"),
    ],
)
def test_the_text_and_the_report_show_every_pupil(spec, run, extra, words):
    shown = run(spec(PAIR + extra) + " --report out.html").stdout
    page = Path("out.html").read_text(encoding="utf-8")
    figures = b"".join(map(b64decode, re.findall(r'base64,([^"]+)', page))).decode()
    assert words in shown
    assert words in " ".join(page.split())
    assert "<script>" in shown
    assert "<script>" not in page + figures
    assert "<td>&lt;script&gt;</td>" in page
    assert ">&lt;script&gt;<" in figures


def test_bounds_keep_an_intercept_at_one(spec, answer):
    text = 'learner = "BayesianRegression"\ntarget = [10, 2]\nnames = ["one", "dose"]\n'
    prior = "prior = {mean = [0, 0], cov = 100, noise_var = 4, bounds = [[1, 0], [1, 10]]}\n"
    examples = answer(spec(text + prior + "effort.size = 4"))["examples"]
    assert sorted((row["one"], row["dose"]) for row in examples) == [(1, 0)] * 2 + [(1, 10)] * 2


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("b = 6", "b = -6", ["[[prior]] 2: b must be above 0"]),
        ("b = 6", "", ["[[prior]] 2", "'prior.b' is missing"]),
        ("b = 6", "b = 6\nwieght = 2", ["[[prior]] 2", "Did you mean 'weight'"]),
        ("b = 6", "b = 6\nweight = -2", ["[[prior]] 2", "weight must not be negative"]),
        ("b = 6", 'b = 6\nweight = "high"', ["[[prior]] 2", "weight must be one number"]),
        ("b = 6", 'b = 6\ngoal = "mean"', ["'prior.goal' is out of place"]),
        ('"undecided"', '"nearly right"', ["repeats 'nearly right'"]),
        ('goal = "worst"', 'goal = "best"', ["'goal'", "'mean' or 'worst'"]),
        ('goal = "worst"', "groups = 0", ["groups must be at least 1"]),
        ('goal = "worst"', 'guesses = ["heads", "edge"]', ["Guess 2", "'edge' is not one of"]),
        ('goal = "worst"', "guesses = [2]", ["Guess 1", "from 0 to 1"]),
        ('goal = "worst"', "guesses = [[0, 1]]", ["Guess 1", "1 value"]),
    ],
)
def test_a_mistake_names_the_pupil_or_the_key(spec, refusal, old, new, parts):
    message = refusal(spec(CLASS.replace(old, new)))
    assert [part for part in ["spec.toml", *parts] if part not in message] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prior = [{alpha = [1, 1]}, {alpha = [1, 1, 1]}]", "[[prior]] 1 and [[prior]] 2 differ"),
        ("prior = []", "a [[prior]] for each pupil"),
        ("prior = 3", "a [[prior]] for each pupil"),
        ('prior.alpha = [1, 1]\ngoal = "worst"', "'goal' is for a class"),
        ("prior = {alpha = [1, 1], weight = 2}", "'prior.weight' is for a pupil of a class"),
    ],
)
def test_priors_that_make_no_class_are_refused(spec, refusal, text, words):
    top = 'learner = "DirichletCategorical"\ntarget = [0.5, 0.5]\neffort.size = 1\n'
    assert words in refusal(spec(top + text))
