"""Any table of legal cells goes through fit, save, load and predict."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tutelage import MetaGPClassifier, load

# pandas 2 holds only these years.
DATES = st.dates(date(1678, 1, 1), date(2261, 12, 31)) if pd.__version__ < "3" else st.dates()
CELLS = st.sampled_from(
    [
        st.floats(-1e300, 1e300),
        st.floats(-1e-150, 1e-150),
        st.floats(-3, 3),
        st.integers(-(2**63), 2**63 - 1),
        st.booleans(),
        st.text(max_size=3),
        DATES,
        st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)),
    ]
)
IDS = st.sampled_from([1, 2, "2", "007", "é", "NA", "=1+1"])
CLASSES = st.sampled_from([[False, True], [-1, 0, 7], ["None", "ü", "a b", "0"]])


@st.composite
def tables(draw):
    """A table to fit, its labels, and a later table with other cells of the same kinds."""
    rows, classes = draw(st.integers(2, 12)), draw(CLASSES)

    def column(cells):
        return draw(st.lists(cells, min_size=2 * rows, max_size=2 * rows))

    names = draw(st.lists(st.text(max_size=3), min_size=1, max_size=4, unique=True))
    X = pd.DataFrame({name: column(draw(CELLS) | st.none()) for name in names})
    X["task"] = column(IDS)
    y = [*classes[:2], *column(st.sampled_from(classes))][:rows]
    return X[:rows], y, X[rows:].assign(task=column(IDS | st.none())[:rows])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip") / "model"


@settings(max_examples=30)
@given(tables(), st.sampled_from(MetaGPClassifier.gating_rules), st.booleans())
def test_a_loaded_model_gives_the_same_probabilities_in_any_order(path, table, gating, adapt):
    X, y, later = table
    model = MetaGPClassifier("task", gating=gating, random_state=0).fit(X, y)
    if adapt:
        model = model.adapt(X.assign(task=later["task"].fillna("new").to_numpy()), y)
    model.save(path)
    loaded, expected = load(path), model.predict_proba(later)
    assert expected.min() > 0
    assert_allclose(expected.sum(axis=1), 1, atol=1e-6)
    assert_array_equal(loaded.predict_proba(later), expected)
    assert_allclose(loaded.predict_proba(later.iloc[::-1, ::-1])[::-1], expected, atol=1e-5)
    assert loaded.classes_.tolist() == sorted(set(y))
    assert np.isfinite(loaded.diagnose(later)["novelty"]).all()
