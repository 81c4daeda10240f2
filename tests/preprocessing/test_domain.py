"""The warning of values unlike any at `fit`."""

import numpy as np
import pandas as pd
import pytest

from tutelage import UnfamiliarValueWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AGES = np.arange(20, 80)
DAYS = pd.date_range("2024-01-01", periods=60)


@pytest.mark.parametrize(
    ("seen", "later", "fault"),
    [
        (AGES, [50, 690, -999], r"far outside the values at fit \(20 to 80\), such as 690"),
        (DAYS, ["2024-02-02", "1900-01-01", "2204-01-01"], "far outside .* such as 1900-01-01"),
        (["east", "west"] * 5, ["east", "wets", "south"], "in categories .*: 'wets', 'south'"),
        (pd.Categorical([1, 2], ordered=True), [1, 9, 9], "in categories .*: '9'"),
    ],
)
def test_the_warning_has_the_column_the_count_and_the_first_row(learn, rows, seen, later, fault):
    with pytest.warns(UnfamiliarValueWarning, match=f"'x' has 2 rows {fault}; .* row 'q'") as told:
        learn(seen).batches(rows(later, index=list("pqr")))
    assert [warning.filename for warning in told] == [__file__]


@pytest.mark.parametrize(
    ("seen", "later"),
    [
        (AGES, [0, 115, np.nan]),
        (DAYS, ["2034-01-01", None]),
        (["east", "west"], ["EAST", " west", "", None]),
        ([0] * 58 + [1, 2], [40]),  # a rare count
        (np.repeat([f"code {number}" for number in range(200)], 2), ["code 99"]),  # too rare to use
    ],
)
def test_what_a_new_site_ordinarily_brings_is_familiar(learn, rows, seen, later):
    assert learn(seen).schema.out_of_domain(rows(later)) == []


@pytest.mark.parametrize(
    "cells",
    [
        np.repeat(["Chile", "Chile", "Peru", "Spain"], 4),
        [f"doctor {number // 2}" for number in range(16)],
    ],
)
def test_where_the_sources_have_their_own_categories_so_may_a_new_site(learn, rows, cells):
    table = learn(cells, sites=np.repeat(list("abcd"), 4))
    assert table.schema.out_of_domain(rows(["another"])) == []


def test_a_heavy_tail_is_familiar(learn, rows):
    rng = np.random.default_rng(0)
    table = learn(rng.lognormal(0, 1.5, 400), sites=np.repeat(list("abcd"), 100))
    assert table.schema.out_of_domain(rows(rng.lognormal(0, 1.5, 2_000))) == []
