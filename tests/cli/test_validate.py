from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tutelage


def test_sites_send_summaries_that_combine_as_one_validation(run, answer, new):
    new = new.assign(risk=new["age"] / 100, copies=new.index % 2 + 1)
    new.loc[3, ["outcome", "risk"]] = None
    new[:15].drop(columns="site").to_csv("leeds.csv", index=False)
    new[15:].assign(site="york").to_csv("york.csv", index=False)
    flags = "--positive ILL --compare risk --weight copies"
    for site in ("leeds", "york"):
        printed = run(f"validate sites.tutelage {site}.csv --summary {site}.json {flags}").stdout
        assert f"Wrote {site}.json" in printed
    whole = answer(f"validate sites.tutelage leeds.csv york.csv {flags}")
    combined = answer("combine leeds.json york.json --report all.html")
    assert combined["findings"] == whole["findings"]
    pd.testing.assert_frame_equal(*(pd.DataFrame(told["by_task"]) for told in (combined, whole)))
    assert "Forest plot of AUC" in Path("all.html").read_text(encoding="utf-8")

    leeds = next(
        row for row in whole["by_task"] if (row["task"], row["method"]) == ("leeds", "risk")
    )
    assert leeds["expected"] == pytest.approx(np.nansum((new["risk"] * new["copies"])[:15]))


def test_the_scores_are_the_librarys(answer, new):
    told = answer("validate sites.tutelage new.csv --report page.html")
    expected = tutelage.validate(tutelage.load("sites.tutelage"), new.iloc[:, :-1], new["outcome"])
    assert told["summary"][0]["log_loss"] == pytest.approx(expected.summary.iloc[0, 0])


def test_refusals(run, refusal):
    run("validate sites.tutelage new.csv --summary a.json")
    run("validate published.tutelage sources.csv --summary b.json")
    assert "different models" in refusal("combine a.json b.json")
    assert "would count twice" in refusal("combine a.json a.json")
    assert "new.csv is damaged" in refusal("combine a.json new.csv")
    assert "for the time to an event" in refusal("combine a.json --at 3")
    assert "absent.json" in refusal("combine absent.json")
    assert "Did you mean 'ill'" in refusal("combine a.json --positive il")
    assert "must end in .json" in refusal("validate sites.tutelage new.csv --summary new.csv")
    assert "names the label" in refusal("validate sites.tutelage new.csv --compare outcome")
