from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tutelage

LESSON = "lesson sites.tutelage"


@pytest.mark.parametrize("start", ["blank", "population"])
def test_each_task_gets_the_librarys_lesson(answer, read, sources, new, start):
    rows = pd.concat([sources.head(25), new]).sample(frac=1, random_state=0, ignore_index=True)
    rows.loc[:4, "outcome"] = None
    rows.assign(ref=rows.index).to_csv("rows.csv", index=False)
    told = answer(f"{LESSON} rows.csv --size 4 --start {start} -o out.csv")
    out, model = read("out.csv"), tutelage.load("sites.tutelage")
    assert out["site"].tolist() == ["007"] * 4 + ["west"] * 4
    for task in told["tasks"]:
        pool = rows[5:].query("site == @task['task']")
        expected = model.lesson(pool.drop(columns="outcome"), pool["outcome"], size=4, start=start)
        written = out[out["site"] == task["task"]]
        assert written["ref"].tolist() == task["indices"] == pool.index[expected.indices].tolist()
        assert written["step"].tolist() == [1, 2, 3, 4]
        np.testing.assert_allclose(written["loss"], expected.losses)
        assert task["loss"] < task["random_loss"]


def test_a_small_task_gives_all_its_rows_and_the_page_shows_them(run, read, new):
    new.head(4).assign(site=["west"] * 3 + [None], note="mark").to_csv("few.csv", index=False)
    result = run(f"{LESSON} few.csv --size 5 -o out.csv --report page.html")
    assert "Fewer than 5 rows have a label in 'west'" in result.stderr
    assert "1 row with no id" in result.stderr
    assert sorted(read("out.csv")["age"]) == sorted(new["age"][:3])
    assert Path("page.html").read_text(encoding="utf-8").count(">mark<") == 3


def test_refusals(refusal, new):
    new.drop(columns="outcome").to_csv("bare.csv", index=False)
    new.assign(site=None).to_csv("nameless.csv", index=False)
    assert "no column 'outcome'" in refusal(f"{LESSON} bare.csv -o out.csv")
    assert "Fill in the column 'site'" in refusal(f"{LESSON} nameless.csv -o out.csv")
    assert "default model" in refusal("lesson published.tutelage new.csv -o out.csv")
