"""No report has an effect from which the outcomes of under five rows follow."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from tutelage import MetaGPRegressor, plots
from tutelage.inspection.task_effects import withheld
from tutelage.report import inspection
from tutelage.report.inspection import inspection_page


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"a": 5, "b": 60}, ""),
        ({"a": 2, "b": 3, "c": 9}, "ab"),
        ({"a": 1, "b": 60, "c": 9}, "ac"),
        ({"a": np.nan, "b": np.nan}, ""),
    ],
)
def test_small_tasks_are_withheld_with_enough_rows_beside_them(rows, expected):
    assert sorted(withheld(pd.Series(rows).to_frame("rows"))) == [*expected]


def test_no_small_task_follows_from_its_parent_nor_a_parent_from_its_tasks():
    rows = {"A": 2, "A / 1": 2, "B": 20, "B / 1": 20, "C": 41, "C / 1": 1, "C / 2": 9, "C / 3": 31}
    effects = pd.Series(rows).to_frame("rows").assign(level="any")
    assert set(rows) - set(withheld(effects)) == {"C", "C / 3"}


@pytest.mark.parametrize("with_rows", [True, False])
def test_no_figure_of_the_page_is_of_a_small_source(monkeypatch, with_rows):
    rng, site = np.random.default_rng(0), np.repeat([*"abc", *"vwxyz"], [30] * 3 + [1] * 5)
    X = pd.DataFrame({"site": site, "dose": rng.normal(size=95)})
    y = X["dose"] + rng.normal(0, 10, 8)[pd.factorize(site)[0]]
    model, drawn = MetaGPRegressor("site", random_state=0).fit(X, y), {}

    def chart(plot, *arguments, **options):
        drawn[plot] = plot(*arguments, **options, ax=Figure().add_subplot())
        return "chart"

    monkeypatch.setattr(inspection, "chart", chart)
    page = inspection_page(model, X if with_rows else None)
    curves = {text.get_text().strip() for text in drawn[plots.effects].get_legend().get_texts()}
    assert curves - {"(no id)"} == {*"abc"}
    assert len(drawn[plots.task_effects].collections[1].get_offsets()) == 3
    shown = [f"{effect:.3f}" in page for effect in model.task_effects_["effect"]]
    assert shown == [True] * 3 + [False] * 5
    assert "No effect is shown for 5 tasks" in page
