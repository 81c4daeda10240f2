import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from numpy.testing import assert_allclose

from tutelage import load

ADAPT = "adapt sites.tutelage cases.csv --id case"


@pytest.fixture
def cases(run):
    """The new site's rows with ids, of which ten have a label."""
    sheet = pd.read_csv("new.csv").assign(case=[f"c{k}" for k in range(30)])
    sheet.loc[10:, "outcome"] = None
    sheet.to_csv("cases.csv", index=False)
    return sheet


def features(sheet):
    return sheet[["site", "age", "dose", "ward"]]


def labels_in(path, sheet):
    return load(path).diagnose(features(sheet)).loc["west", "labels"]


def test_the_command_does_what_python_does_and_may_be_repeated(answer, cases):
    X = features(cases)
    expected = load("sites.tutelage").adapt(X[:10], cases["outcome"][:10]).adapt(X[10:])
    for _ in range(2):
        found = answer(f"{ADAPT} -o sites.tutelage")
        assert (found["rows"], found["labels"], found["tasks"][0]["labels"]) == (30, 10, 10)
        assert_allclose(load("sites.tutelage").predict_proba(X[:1]), expected.predict_proba(X[:1]))


def test_a_fixed_model_predicts_a_file_of_any_name(run, answer, refusal, cases):
    run(f"{ADAPT} -o all.tutelage")
    run(f"{ADAPT} -o west.tutelage --fixed")
    features(cases)[:1].drop(columns="site").to_csv("today.csv", index=False)
    run("predict west.tutelage today.csv -o out.csv")
    expected = load("all.tutelage").predict_proba(features(cases))[0, 0]
    assert_allclose(pd.read_csv("out.csv")["p_ill"], expected)
    assert answer("inspect west.tutelage")["fixed_task"] == "west"
    assert "fixed for the task 'west'" in refusal("predict west.tutelage sources.csv -o out.csv")
    assert "would be lost" in refusal("adapt all.tutelage cases.csv -o all.tutelage --fixed")


@pytest.mark.parametrize("sheet", ["todo.csv", "todo.xlsx", "todo.parquet"])
def test_suggested_rows_come_back_as_their_task_s(run, answer, cases, sheet):
    cases.drop(columns=["site", "outcome"]).to_csv("west.csv", index=False)
    first = answer(f"suggest sites.tutelage west.csv --size 4 -o {sheet}")["positions"]
    assert first == load("sites.tutelage").suggest(features(cases), 4).tolist()
    found = answer(f"adapt sites.tutelage {sheet} --id case -o next.tutelage")
    assert (found["rows"], found["labels"], found["tasks"][0]["task"]) == (4, 0, "west")


def test_a_sheet_of_chosen_cases_that_is_novel_is_not_taken_for_its_task(run, cases):
    odd = cases.assign(dose=cases["dose"] + 8, age=cases["age"] + 90)
    for rows, is_chosen in ((10, True), (30, False)):
        odd[:rows].to_csv("cases.csv", index=False)
        notes = run(f"{ADAPT} -o next.tutelage").stderr
        assert "is novel" in notes
        assert ("judged on these rows alone" in notes) == is_chosen


def test_rows_with_labels_are_not_suggested(run, cases):
    run(f"{ADAPT} -o sites.tutelage")
    run("suggest sites.tutelage cases.csv --id case --size 20 -o todo.csv")
    todo = pd.read_csv("todo.csv")
    assert set(todo["case"]) == set(cases["case"][10:])
    assert todo["outcome"].isna().all()


@pytest.mark.parametrize(
    ("column", "cell", "fault"),
    [
        ("case", "c0", "row 5, column 'case': 'c0' is a repeated id"),
        ("case", "", "row 5, column 'case': '' is an empty id"),
        ("outcome", "cured", "'cured'"),
        ("site", "", "row 5, column 'site': '' is no task id"),
        ("site", "east", "one task, but the rows are of 'east', 'west'"),
    ],
)
def test_bad_rows_leave_the_model_as_it_was(refusal, cases, column, cell, fault):
    cases.loc[3, column] = cell
    cases.to_csv("cases.csv", index=False)
    before = Path("sites.tutelage").read_bytes()
    output = "east.tutelage --fixed" if cell == "east" else "sites.tutelage"
    assert fault in refusal(f"{ADAPT} -o {output}")
    assert Path("sites.tutelage").read_bytes() == before


def test_case_ids_ignore_letter_case_unless_it_is_matched(run, refusal, cases):
    def save(spelling):
        cases.assign(case=[spelling.format(k) for k in range(30)]).to_csv("cases.csv", index=False)

    for spelling in ("PtA{}", "pta{}", "PTA{}"):
        save(spelling)
        run(f"{ADAPT} -o sites.tutelage")
    assert labels_in("sites.tutelage", cases) == 10
    run(f"{ADAPT} -o sites.tutelage --match-case")
    assert labels_in("sites.tutelage", cases) == 20
    cases.assign(case=["C1", *cases["case"][1:]]).to_csv("cases.csv", index=False)
    assert "'c1' is a repeated id" in refusal(f"{ADAPT} -o sites.tutelage")


def test_a_fixed_model_never_replaces_the_general_one(refusal, cases):
    before = Path("sites.tutelage").read_bytes()
    assert "would be lost" in refusal(f"{ADAPT} -o ./sites.tutelage --fixed")
    assert Path("sites.tutelage").read_bytes() == before


def test_the_published_model_neither_adapts_nor_suggests(refusal):
    assert "default model" in refusal("adapt published.tutelage new.csv -o out.tutelage")
    assert "default model" in refusal("suggest published.tutelage new.csv -o out.csv")


@pytest.mark.skipif(os.name == "nt", reason="the test sends a signal")
def test_a_second_run_waits_and_a_killed_one_stops_no_other(run, cases):
    line = [sys.executable, "-m", "tutelage", *ADAPT.split(), "-o", "sites.tutelage"]
    with FileLock(".sites.tutelage.lock"):
        second, killed = (subprocess.Popen(line, stderr=subprocess.PIPE, text=True) for _ in "12")
        assert "waits" in second.stderr.readline()
        assert "waits" in killed.stderr.readline()
        killed.send_signal(signal.SIGKILL)
        mine = features(cases)[20:25], np.repeat("ill", 5)
        load("sites.tutelage").adapt(*mine, ids=range(5)).save("sites.tutelage")
    for process in (second, killed):
        process.communicate()
    assert second.returncode == 0
    assert labels_in("sites.tutelage", cases) == 15


def test_rows_taken_in_before_are_refused_unless_ids_tell_them_apart(run, refusal, answer, new):
    for name, rows in {"first": new[:10], "grown": new[:20][::-1], "next": new[9:20]}.items():
        rows.rename_axis("case").to_csv(f"{name}.csv")
    run("adapt sites.tutelage first.csv -o a.tutelage")
    for name in ("first", "grown"):
        assert "already taken in 10 rows" in refusal(f"adapt a.tutelage {name}.csv -o b.tutelage")
    assert "count twice" in refusal("predict a.tutelage new.csv --labelled first.csv -o out.csv")
    assert answer("adapt a.tutelage next.csv -o b.tutelage")["tasks"][0]["labels"] == 21
    assert answer("adapt a.tutelage first.csv --id case -o b.tutelage")["tasks"][0]["labels"] == 20


def test_a_batch_reading_gives_what_adapting_to_the_rows_does(run, refusal, read, new):
    new.drop(columns="outcome").to_csv("rows.csv", index=False)
    run("adapt sites.tutelage rows.csv -o a.tutelage")
    run("predict a.tutelage rows.csv -o read.csv")
    run("predict sites.tutelage rows.csv -o batch.csv --reading batch")
    run("predict sites.tutelage rows.csv -o single.csv")
    found, batch, single = (read(f"{name}.csv")["p_ill"] for name in ("read", "batch", "single"))
    assert (found - batch).abs().max() < 1e-9 < (found - single).abs().max()
    assert "'single', 'batch'" in refusal("predict a.tutelage rows.csv -o out.csv --reading all")
