import doctest
import subprocess
import sys
from importlib.metadata import version

import pytest

import tutelage


def printed_by(code):
    """In a fresh interpreter, since this one has imported everything already."""
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_importing_the_package_loads_no_dependency():
    loaded = printed_by("import sys, tutelage; print(*sys.modules)")
    assert not {"matplotlib", "numpy", "pandas", "scipy", "sklearn"} & set(loaded)


def test_the_estimator_loads_neither_the_plots_nor_the_command_line():
    loaded = printed_by("import sys; from tutelage import MetaGPClassifier; print(*sys.modules)")
    assert "sklearn" in loaded
    assert not {"matplotlib", "typer", "tutelage.evaluation", "tutelage.tables"} & set(loaded)


@pytest.mark.parametrize("name", sorted(set(dir(tutelage)) - {"__version__"}))
def test_each_public_name_is_there_and_documented(name):
    found = getattr(tutelage, name)
    assert found.__name__.removeprefix("tutelage.") == name
    assert found.__doc__


def test_the_version_is_that_of_the_distribution():
    assert tutelage.__version__ == version("tutelage")


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'MetaGP'"):
        _ = tutelage.MetaGP


@pytest.mark.parametrize("name", ["CMTMCClassifier", "MetaGPClassifier"])
def test_the_example_in_a_docstring_runs_as_shown(name):
    estimator = getattr(tutelage, name)
    example = doctest.DocTestParser().get_doctest(estimator.__doc__, {name: estimator}, name, "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted
