"""The demo's plumbing, on a small case. The manual's pages run it at full size."""

import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from tutelage import datasets
from tutelage.cli import demo
from tutelage.cli.demo import staged
from tutelage.datasets import make_toy_one


def test_the_files_agree_with_the_commands_that_it_suggests(run, read, monkeypatch):
    load = partial(make_toy_one, rows_per_task=25, random_state=0)
    monkeypatch.setattr(demo, "CASES", [demo.CASES[0]._replace(load=load)])
    printed = run("demo 'my demo'").stdout
    assert run("demo 'my demo'").stdout == printed  # a second run finds its own bytes
    assert "Toy I" in Path("my demo/report.html").read_text(encoding="utf-8")
    assert read("my demo/toy-few.csv")["label"].count() == demo.FEW_LABELS
    run(shlex.join(shlex.split(printed.splitlines()[-1])[1:]))
    pd.testing.assert_frame_equal(
        pd.read_excel("predictions.xlsx", engine="openpyxl"), read("my demo/toy-predictions.csv")
    )


def test_the_numeric_case_reports_its_intervals(answer, read, monkeypatch):
    monkeypatch.setattr(datasets, "HOSPITALS", 4)
    monkeypatch.setattr(demo, "CASES", demo.CASES[2:3])
    record = answer("demo")["cases"]["Hospital stays"]
    written = read("tutelage-demo/stays-predictions.csv")
    covered = written["label"].between(written["lower"], written["upper"])
    assert (record["outcome"], record["new_task_coverage"]) == ("number", covered.mean())


def test_the_case_of_times_leaves_a_model_that_the_commands_take(answer, monkeypatch):
    monkeypatch.setattr(datasets, "CLINICS", 2)
    monkeypatch.setattr(demo, "CASES", demo.CASES[3:])
    record = answer("demo")["cases"]["Time to relapse"]
    found = answer("validate tutelage-demo/relapse.tutelage tutelage-demo/relapse-new.csv")
    assert record["new_task_auc"] == pytest.approx(found["summary"][0]["auc"])


def write(folder, fault=None):
    with staged(folder, ["a.csv", "b.csv"]) as scratch:
        (scratch / "a.csv").write_text("first")
        (scratch / "b.csv").write_text("second")
        if fault:
            raise fault


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_the_folder_gains_the_files_at_the_end_and_nothing_else(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, KeyboardInterrupt)
    assert contents(tmp_path) == {}
    write(tmp_path)
    (tmp_path / "a.csv").unlink()
    write(tmp_path)
    assert contents(tmp_path) == {"a.csv": "first", "b.csv": "second"}


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (tmp_path / "b.csv").write_text("edited")
    with pytest.raises(ValueError, match=r"b\.csv is not what this demo writes"):
        write(tmp_path)
    assert contents(tmp_path) == {"b.csv": "edited"}
