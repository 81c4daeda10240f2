import subprocess
import sys
from importlib.metadata import version

import pytest

RUN_THEN_MODULES = """
import runpy, sys
try:
    runpy.run_module("tutelage", run_name="__main__")
finally:
    print(*sys.modules, file=sys.stderr)
"""


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-c", RUN_THEN_MODULES, "--help"], capture_output=True, check=True
    )
    for command in (b"demo", b"evaluate", b"fit", b"predict", b"inspect", b"lesson"):
        assert command in done.stdout
    loaded = set(done.stderr.decode().split())
    assert "typer" in loaded
    assert not loaded & {"matplotlib", "numpy", "pandas", "scipy", "sklearn"}


def test_predict_loads_nothing_for_other_formats_or_other_work(run):
    line = ["predict", "sites.tutelage", "new.csv", "-o", "out.csv"]
    done = subprocess.run(
        [sys.executable, "-c", RUN_THEN_MODULES, *line], capture_output=True, check=True
    )
    loaded = set(done.stderr.decode().split())
    assert "tutelage.io.formats.delimited" in loaded
    formats = {
        "clevercsv",
        "openpyxl",
        "pyarrow.parquet",
        "pyreadstat",
        "python_calamine",
        "xlsxwriter",
    }
    work = {"dask", "filelock", "jinja2", "matplotlib", "sklearn.metrics", "sklearn.tree"}
    ours = {"tutelage.evaluation", "tutelage.models.meta_gp.fitting", "tutelage.teaching"}
    assert not loaded & (formats | work | ours)


def test_version(run):
    assert run("--version").stdout == f"tutelage {version('tutelage')}\n"


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(run, new, monkeypatch, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    if terminal:
        monkeypatch.setenv("FORCE_COLOR", "1")
    new.assign(ward="[/bold]").to_csv("new.csv", index=False)
    result = run("predict sites.tutelage new.csv -o out.csv")
    assert ("Reading columns" in result.stderr) is terminal
    assert "Reading columns" not in result.stdout
    assert "'[/bold]'" in result.stderr


def test_text_is_never_markup_or_a_control_code(run, new):
    new.assign(site="[red]a[/b]:smile:\x1b[2J").to_csv("new.csv", index=False)
    printed = run("inspect sites.tutelage new.csv").stdout
    assert r"[red]a[/b]:smile:\x1b[2J" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize("command", ["", "predict"])
def test_help_shows_no_type_beside_a_flag(run, command):
    assert "bool" not in run(f"{command} --help").stdout.lower()
