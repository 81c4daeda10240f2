import doctest

import pytest

from tutelage import teaching


@pytest.mark.parametrize("name", teaching.__all__)
def test_each_public_name_has_an_example_that_runs_as_shown(name):
    text = getattr(teaching, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {}, name, "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted
