"""The demo's plumbing, on a small case. The manual's pages run it at full size."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from tutelage.cli.demo import cases as demo_cases
from tutelage.cli.demo.folder import staged
from tutelage.datasets import make_toy_one


def test_the_files_agree_with_the_commands_that_it_suggests(run, read, monkeypatch):
    load = partial(make_toy_one, rows_per_task=25, random_state=0)
    monkeypatch.setattr(demo_cases, "CASES", [replace(demo_cases.CASES[0], load=load)])
    printed = run("demo 'my demo'").stdout
    assert "Toy I" in Path("my demo/report.html").read_text(encoding="utf-8")
    assert read("my demo/toy-few.csv")["label"].count() == demo_cases.FEW_LABELS
    run(shlex.join(shlex.split(printed.splitlines()[-1])[1:]))
    pd.testing.assert_frame_equal(
        pd.read_excel("predictions.xlsx", engine="openpyxl"), read("my demo/toy-predictions.csv")
    )


def write(folder, text, fault=None):
    with staged(folder, ["a.csv"]) as draft:
        (draft / "a.csv").write_text(text)
        if fault:
            raise fault


def test_only_the_demos_own_files_are_replaced_and_only_at_the_end(tmp_path):
    write(tmp_path, "first")
    write(tmp_path, "second")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, "third", KeyboardInterrupt)
    assert (tmp_path / "a.csv").read_text() == "second"
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
    (tmp_path / "a.csv").write_text("edited")
    with pytest.raises(ValueError, match="not as the demo left it"):
        write(tmp_path, "fourth")
    assert (tmp_path / "a.csv").read_text() == "edited"
