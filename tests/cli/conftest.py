"""Commands run in a fresh folder that holds a small study and the model fitted to it."""

import json
import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tutelage.cli.app import app


def invoke(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def clinic(site, rows, rng):
    age = rng.integers(20, 80, rows)
    ward = rng.choice(["acute", "café", "day"], rows)
    ill = age + 15 * (ward == "acute") + rng.normal(0, 5, rows) > 58
    columns = {
        "site": site,
        "age": age,
        "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(5, 1, rows).round(2)),
        "ward": ward,
        "outcome": np.where(ill, "ill", "well"),
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    sources = pd.concat(clinic(site, 25, rng) for site in ("007", "NA", "north", "south"))
    sources.to_csv(folder / "sources.csv", index=False)
    clinic("west", 30, rng).to_csv(folder / "new.csv", index=False)
    fit = "fit sources.csv --task site --label outcome"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        invoke(f"{fit} -o sites.tutelage")
        invoke(f"{fit} -o published.tutelage --model cmtmc")
    return folder


@pytest.fixture
def run(study, tmp_path, monkeypatch):
    """Run a command line, and check its exit code."""
    monkeypatch.chdir(shutil.copytree(study, tmp_path / "study"))
    return invoke


@pytest.fixture
def answer(run):
    """What a command prints with --json."""
    return lambda line: json.loads(run(f"{line} --json").stdout)


@pytest.fixture
def refusal(run):
    """The one message with which a command refuses bad input."""

    def refuse(line):
        result = run(line, code=2)
        assert not result.stdout
        (message,) = re.findall("(?m)^(?!Note: ).+", result.stderr)
        return message

    return refuse


@pytest.fixture
def read():
    """A CSV file as pandas reads it, with ids as text."""
    return lambda path: pd.read_csv(
        path, dtype={"site": str}, keep_default_na=False, na_values=[""]
    )


@pytest.fixture
def new(run, read):
    return read("new.csv")


@pytest.fixture
def sources(run, read):
    return read("sources.csv")
