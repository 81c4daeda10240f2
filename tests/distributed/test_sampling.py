from functools import partial

import dask
import numpy as np
import pandas as pd
import pytest

from tutelage.distributed import parts as parts_module
from tutelage.distributed.parts import Sampler, in_a_tree

ROWS, PARTS = 60_000, 20


@pytest.fixture(scope="module")
def cells():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "dose": rng.normal(size=ROWS),
            "seen": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1e8, size=ROWS), "s"),
            "ward": rng.choice(["acute", "day"], ROWS),
            "grade": rng.choice([0.0, 9.0], ROWS),
            "weight": rng.lognormal(0, 2, ROWS),
        }
    )
    table.loc[[777, 30_303], "ward"] = ["annex", None]
    table.loc[[41_000, 52_001, 59_999], "grade"] = [4.0, 4.0, 5.0]
    table.loc[12_345, "dose"] = np.nan
    return table


@pytest.fixture(scope="module")
def sample(cells):
    sampler = Sampler(PARTS, {"grade": 10})
    parts = [own for _, own in cells.groupby(cells.index * PARTS // ROWS)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts_module, "LEAST_ROWS", 500)
        patch.setattr(parts_module, "MOST_ROWS", 2_000)
        samples = [
            dask.delayed(partial(sampler.of_part, number, own, own["weight"].to_numpy()))()
            for number, own in enumerate(parts)
        ]
        return in_a_tree(sampler.joined, samples).compute(scheduler="sync")


def test_it_is_small_and_says_where_each_row_is_from(cells, sample):
    assert 2_000 <= len(sample.cells) < 2_050
    assert sample.total == ROWS
    pd.testing.assert_frame_equal(sample.cells, cells.loc[sample.cells.index])
    assert (sample.parts == sample.cells.index * PARTS // ROWS).all()


def test_nothing_rare_is_lost(cells, sample):
    assert {777, 30_303, 41_000, 52_001, 59_999, 12_345} <= set(sample.cells.index)
    for name in ("dose", "seen"):
        assert sample.cells[name].agg(["min", "max"]).equals(cells[name].agg(["min", "max"]))


def test_its_weights_give_the_whole_tables_sums(cells, sample):
    found = pd.Series(sample.weights).groupby(sample.cells["ward"].to_numpy()).sum()
    expected = cells.groupby("ward")["weight"].sum()
    assert found.to_dict() == pytest.approx(expected.to_dict(), rel=0.06)
