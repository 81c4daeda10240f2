import numpy as np
import pytest

import tutelage

FIT = "--task site --label outcome -o m.tutelage"


@pytest.mark.parametrize(
    ("file", "kind"),
    [("sites.tutelage", "MetaGPClassifier"), ("published.tutelage", "CMTMCClassifier")],
)
def test_the_command_fits_what_the_library_does(sources, new, file, kind):
    expected = getattr(tutelage, kind)(task="site", random_state=0)
    expected.fit(sources.drop(columns="outcome"), sources["outcome"])
    X = new.drop(columns="outcome")
    np.testing.assert_allclose(tutelage.load(file).predict_proba(X), expected.predict_proba(X))


def test_files_are_tasks_and_flags_shape_the_columns(answer, sources):
    for site, rows in sources.assign(ref=range(100), floor=[1, 2] * 50).groupby("site"):
        rows.drop(columns="site").head(10).to_csv(f"{site}.csv", index=False)
    flags = FIT.replace("--task site", "")
    fitted = answer(f"fit 007.csv NA.csv {flags} --ignore ref --category floor --gating map")
    assert (fitted["tasks"], fitted["classes"]) == (["007", "NA"], ["ill", "well"])
    assert (fitted["rows"], fitted["gating"]) == (20, "map")
    kinds = {"age": "number", "dose": "number", "ward": "category", "floor": "category"}
    assert fitted["features"] == kinds


def test_codes_declared_as_categories_draw_no_doubt(run, sources):
    sources.assign(code=[f"{250 + row % 30}.5" for row in range(100)]).to_csv("a.csv", index=False)
    result = run(f"fit a.csv {FIT} --category code")
    assert result.stdout.startswith("Learned from 100 rows.")
    assert "'code'" not in result.stderr


def test_notices_go_to_standard_error(run, new):
    new.assign(ref=range(30), outcome=new["outcome"][3:]).to_csv("a.csv", index=False)
    result = run(f"fit a.csv {FIT}")
    assert "left out 3 rows with no label" in result.stderr
    assert "--ignore 'ref'" in result.stderr
    assert result.stdout.startswith("Learned from 27 rows.")


def test_refusals_name_the_place_and_the_fix(refusal, sources):
    sources.assign(age=["6o", *sources["age"][1:]]).to_csv("typo.csv", index=False)
    sources.assign(outcome=sources["ward"]).to_csv("three.csv", index=False)
    assert "typo.csv, row 2, column 'age': '6o'" in refusal(f"fit typo.csv {FIT}")
    assert "gone.csv: No such file" in refusal(f"fit gone.csv {FIT}")
    assert "Did you mean 'outcome'" in refusal(f"fit sources.csv {FIT} --label outcom")
    assert "continuous" in refusal(f"fit sources.csv {FIT} --label dose --model cmtmc")
    assert "'mixture'" in refusal(f"fit sources.csv {FIT} --gating joint")
    assert "the default model" in refusal(f"fit three.csv {FIT} --model cmtmc")


def test_the_summary_names_the_columns_of_each_kind(run):
    printed = run("fit sources.csv --task site --label outcome -o m.tutelage").stdout
    expected = "2 read as number ('age', 'dose'), 1 read as category ('ward')"
    assert expected in " ".join(printed.split())
