import doctest
import inspect
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import tutelage
import tutelage.datasets
import tutelage.plots


def printed_by(code):
    """In a fresh interpreter, since this one has imported everything already."""
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_importing_the_package_loads_no_dependency():
    loaded = printed_by("import sys, tutelage; print(*sys.modules)")
    assert not {"matplotlib", "numpy", "pandas", "scipy", "sklearn"} & set(loaded)


def test_the_estimator_loads_neither_the_plots_nor_the_command_line():
    loaded = printed_by("import sys; from tutelage import MetaGPClassifier; print(*sys.modules)")
    assert "sklearn" in loaded
    assert not {"matplotlib", "typer", "tutelage.evaluation", "tutelage.io"} & set(loaded)


@pytest.mark.parametrize("name", sorted(set(dir(tutelage)) - {"__version__"}))
def test_each_public_name_is_there_and_documented(name):
    found = getattr(tutelage, name)
    assert found.__name__.removeprefix("tutelage.") == name
    assert found.__doc__


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    assert tutelage.__version__ == project["project"]["version"]


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'MetaGP'"):
        _ = tutelage.MetaGP


def documented():
    """Every public name of the estimators' half of the package, methods included."""
    for module in (tutelage, tutelage.datasets, tutelage.plots):
        for found in (getattr(module, name) for name in module.__all__):
            methods = (
                inspect.getmembers(found, inspect.isfunction) if inspect.isclass(found) else []
            )
            yield from [found, *(method for name, method in methods if not name.startswith("_"))]


EXAMPLES = {
    found.__qualname__: found.__doc__
    for found in documented()
    if callable(found)
    and found.__module__.startswith("tutelage")
    and ">>>" in (found.__doc__ or "")
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_in_a_docstring_runs_as_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {public: getattr(tutelage, public) for public in tutelage.__all__}
    example = doctest.DocTestParser().get_doctest(EXAMPLES[name], names, name, "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted
