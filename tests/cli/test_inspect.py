from pathlib import Path

import numpy as np
import pytest

import tutelage


@pytest.mark.parametrize("file", ["sites.tutelage", "published.tutelage"])
def test_a_model_alone(answer, run, file):
    told, model = answer(f"inspect {file}"), tutelage.load(file)
    assert told["tasks"] == ["007", "NA", "north", "south"]
    assert told["diagnosis"] is None
    np.testing.assert_array_equal(told["task_correlation"], model.task_correlation_)
    assert told["feature_relevance"] == model.feature_relevance_.to_dict()
    printed = run(f"inspect {file}").stdout
    assert printed.index("\nage ") < printed.index("\ndose ")


def test_many_tasks_are_listed_with_their_neighbours(run, monkeypatch):
    monkeypatch.setattr("tutelage.cli.inspect.WIDEST_MATRIX", 3)
    others = tutelage.load("sites.tutelage").task_correlation_["north"].drop("north")
    lines = run("inspect sites.tutelage").stdout.partition("Correlation")[2].splitlines()
    (row,) = (line.split() for line in lines if line.startswith("north"))
    assert row[1::2] == [others.idxmax(), others.idxmin()]


def test_the_diagnosis_of_data(answer, new):
    new = new.assign(site="<b>west</b>", age=new["age"] + 500)
    new.to_csv("far.csv", index=False)
    (task,) = answer("inspect sites.tutelage far.csv --report page.html")["diagnosis"]
    expected = tutelage.load("sites.tutelage").diagnose(new.drop(columns="outcome")).iloc[0]
    assert (task["status"], task["differs"][0]) == ("novel", "age")
    assert task["novelty"] == pytest.approx(expected["novelty"])
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;west" in page
    assert "<b>west" not in page


def test_the_members_and_the_sources_effects_are_shown(run, answer):
    found, text = answer("inspect sites.tutelage"), run("inspect sites.tutelage").stdout
    for case in ("known", "new", "alone"):
        assert abs(sum(member[case] for member in found["members"]) - 1) < 1e-6
    assert all(member["description"] in text for member in found["members"])
    assert f"temperature is {found['gate_temperature']:.2f}" in text
    assert [effect["task"] for effect in found["task_effects"]] == found["tasks"]


def test_the_commands_say_which_files_hold_rows(run, answer):
    assert "holds no training row" in run("inspect sites.tutelage").stdout
    assert "every training row" in run("inspect published.tutelage").stdout
    fit = "fit sources.csv --task site --label outcome -o m.tutelage"
    assert "guard the file" not in run(fit).stderr
    assert "guard the file" in run(f"{fit} --model cmtmc").stderr
    assert "adapt --fixed" in run("adapt sites.tutelage new.csv -o a.tutelage").stderr
    assert answer("inspect a.tutelage")["holds_rows"]


@pytest.mark.parametrize(
    ("sizes", "tasks", "shown", "hidden"),
    [
        ([47, 47, 2, 2, 2], "--task site", ["0", "1"], 3),
        ([2] * 50, "--task site", [], 50),
        ([2] * 50, "--task half --task site", ["0", "1"], 50),
        ([2] * 50, "--task pair --task site", [], 75),
    ],
)
def test_the_effects_of_small_tasks_are_withheld(run, answer, sources, sizes, tasks, shown, hidden):
    site = np.arange(len(sizes)).repeat(sizes)
    sources.assign(site=site, half=site % 2, pair=site // 2).to_csv("small.csv", index=False)
    run(f"fit small.csv {tasks} --label outcome -o small.tutelage")
    told = answer("inspect small.tutelage")
    assert [effect["task"] for effect in told["task_effects"]] == shown
    assert told["withheld_effects"] == hidden
    printed = run("inspect small.tutelage --report page.html").stdout
    for text in (printed, Path("page.html").read_text(encoding="utf-8")):
        assert f"No effect is shown for {hidden} " in text
