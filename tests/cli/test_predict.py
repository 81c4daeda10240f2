import csv
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tutelage

PREDICT = "predict sites.tutelage"
P = ["p_ill", "p_well"]


def features(frame):
    return frame.drop(columns="outcome")


def cells(path, **dialect):
    with Path(path).open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.reader(stream, **dialect))


@pytest.fixture
def model(run):
    return tutelage.load("sites.tutelage")


@pytest.mark.parametrize("file", ["sites.tutelage", "published.tutelage"])
def test_the_input_rows_gain_the_librarys_predictions(answer, read, sources, new, file):
    both = pd.concat([sources.head(30), new]).sample(frac=1, random_state=0)
    both.to_csv("both.csv", index=False, float_format="%.3f")
    told = answer(f"predict {file} both.csv -o out.csv")
    out, model = read("out.csv"), tutelage.load(file)
    assert [row[:-3] for row in cells("out.csv")] == cells("both.csv")
    np.testing.assert_allclose(out[P], model.predict_proba(features(both)))
    assert out["prediction"].tolist() == model.predict(features(both)).tolist()
    statuses = {task["task"]: (task["status"], task["rows"]) for task in told["tasks"]}
    assert statuses == {"007": ("known", 25), "NA": ("known", 5), "west": ("new", 30)}


def test_gating_changes_with_no_refit(run, read, model, new):
    run(f"{PREDICT} new.csv -o out.csv --gating average")
    expected = model.set_params(gating="average").predict_proba(features(new))
    np.testing.assert_allclose(read("out.csv")[P], expected)


def test_a_european_export_gives_the_same_predictions_in_its_own_dialect(run, model, new):
    shouted = new.assign(ward=new["ward"].str.upper() + " ").rename(columns=str.title)
    text = shouted.iloc[:, ::-1].to_csv(index=False, sep=";", decimal=",", na_rep="N/A")
    Path("export.csv").write_bytes(f"Admissions\n\n{text};;;;\n".encode("cp1252"))
    run(f"{PREDICT} export.csv -o out.csv")
    out = pd.read_csv("out.csv", sep=";", decimal=",")
    np.testing.assert_allclose(out[P], model.predict_proba(features(new)))
    assert out["Ward"].tolist() == shouted["Ward"].tolist()


def test_a_sheet_with_no_task_column_is_one_task(answer, model, new):
    with pd.ExcelWriter("east.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"Cover": []}).to_excel(book, sheet_name="Cover")
        new.drop(columns="site").to_excel(book, sheet_name="Rows", index=False)
    told = answer(f"{PREDICT} east.xlsx --sheet rows -o out.parquet")
    assert [task["task"] for task in told["tasks"]] == ["east"]
    out = pd.read_parquet("out.parquet")
    np.testing.assert_allclose(out[P], model.predict_proba(features(new)))
    np.testing.assert_array_equal(out["dose"], new["dose"])


def test_formulas_stay_text(run, new):
    new.assign(note="=1+1").to_csv("new.csv", index=False)
    assert "--no-escape" in run(f"{PREDICT} new.csv -o safe.csv").stderr
    run(f"{PREDICT} new.csv -o raw.csv --no-escape")
    run(f"{PREDICT} new.csv -o out.xlsx")
    assert (cells("safe.csv")[1][5], cells("raw.csv")[1][5]) == ("'=1+1", "=1+1")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["F2"].value, sheet["F2"].data_type) == ("=1+1", "s")
    assert sheet["B2"].value == new["age"][0]


def test_an_earlier_prediction_is_not_overwritten(run):
    run(f"{PREDICT} new.csv -o once.csv")
    run(f"{PREDICT} once.csv -o twice.csv")
    assert cells("twice.csv")[0][5:] == ["prediction", *P, "prediction_2", "p_ill_2", "p_well_2"]


def test_a_novel_task_draws_a_warning(run, new):
    assert "novel" not in run(f"{PREDICT} new.csv -o out.csv").stderr
    new.assign(dose=new["dose"] * 1000).to_csv("milligrams.csv", index=False)
    result = run(f"{PREDICT} milligrams.csv -o out.csv")
    assert "'west' is novel" in result.stderr
    assert "'dose'" in result.stderr
    assert "0 known, 0 new, 1 novel" in result.stdout
    assert "label a few" in result.stderr
    adapted = run(f"{PREDICT} milligrams.csv --labelled milligrams.csv -o out.csv")
    assert "'west' is novel" in adapted.stderr
    assert "label a few" not in adapted.stderr


def test_rows_with_no_id_are_predicted_alone(run, read, model, new):
    new.loc[:2, "site"] = None
    new.to_csv("new.csv", index=False)
    result = run(f"{PREDICT} new.csv -o out.csv")
    assert "(no id)" in result.stdout
    assert "'site' is empty in 3 rows" in result.stderr
    np.testing.assert_allclose(read("out.csv")[P], model.predict_proba(features(new)))


@pytest.mark.parametrize("labelled", ["new.csv", "apart.csv", "strangers.csv"])
def test_a_few_labels_adapt_the_model(run, read, model, new, labelled):
    few = new.head(8).assign(outcome="ill")
    new.assign(outcome=few["outcome"]).to_csv("new.csv", index=False)
    few.drop(columns="site").to_csv("apart.csv", index=False)
    pd.concat([few, few.assign(site="east")]).to_csv("strangers.csv", index=False)
    run(f"{PREDICT} new.csv -o out.csv --labelled {labelled}")
    expected = model.adapt(features(few), few["outcome"]).predict_proba(features(new))
    np.testing.assert_allclose(read("out.csv")[P], expected)
    assert expected[:, 0].mean() > model.predict_proba(features(new))[:, 0].mean()


def test_labels_that_belong_nowhere_are_refused(refusal, new):
    new.drop(columns="site").to_csv("apart.csv", index=False)
    assert "are of 'west'" in refusal(f"{PREDICT} new.csv -o o.csv --labelled sources.csv")
    assert "Add that column" in refusal(f"{PREDICT} sources.csv -o o.csv --labelled apart.csv")
    assert "default model" in refusal(
        "predict published.tutelage new.csv -o o.csv --labelled new.csv"
    )


def test_a_file_that_is_not_a_model_is_refused_by_name(refusal):
    assert "new.csv is damaged, or is not" in refusal("predict new.csv sources.csv -o o.csv")


def test_a_task_adapted_in_python_is_found_however_the_file_spells_it(run, read, model, new):
    few = new.head(8).assign(site="West")
    adapted = model.adapt(features(few), ["ill"] * 8)
    adapted.save("adapted.tutelage")
    run("predict adapted.tutelage new.csv -o out.csv")
    expected = adapted.predict_proba(features(new).assign(site="West"))
    np.testing.assert_allclose(read("out.csv")[P], expected)


def test_a_file_that_is_taken_for_one_task_is_announced(run, sources):
    sources.rename(columns={"site": "hospital"}).to_csv("all.csv", index=False)
    assert "are one task, 'all'" in run(f"{PREDICT} all.csv -o out.csv").stderr
    assert "one task" not in run(f"{PREDICT} all.csv -o out.csv --task hospital").stderr


def test_labels_with_no_task_are_named_by_row(run, refusal, new):
    line = f"{PREDICT} new.csv -o out.csv --labelled few.csv"
    new.head(2).assign(site=["west", None]).to_csv("few.csv", index=False)
    assert "1 label with no task, the first at row 3" in run(line).stderr
    new.head(2).assign(site=None).to_csv("few.csv", index=False)
    assert "2 labels with no task" in refusal(line)


def test_the_model_remembers_what_marks_a_missing_cell(run, read, sources, new, model):
    sources.fillna(-999).to_csv("marked.csv", index=False)
    new.fillna(-999).to_csv("later.csv", index=False)
    run("fit marked.csv --task site --label outcome --missing -999 -o marked.tutelage")
    run("predict marked.tutelage later.csv -o out.csv")
    expected = model.predict_proba(features(new))
    assert new["dose"].isna().any()
    np.testing.assert_allclose(read("out.csv")[P], expected, atol=1e-9)
    in_python = tutelage.load("marked.tutelage").predict_proba(features(read("later.csv")))
    np.testing.assert_allclose(in_python, expected, atol=1e-9)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_long_ids_survive_a_file_that_lacks_them(run, new, output):
    ids = 2**62 + np.arange(len(new))
    new.assign(ref=ids).to_parquet("a.parquet")
    run(f"{PREDICT} a.parquet new.csv -o {output}")
    reader = pd.read_csv if output == "out.csv" else pd.read_parquet
    assert reader(output, dtype_backend="pyarrow")["ref"].dropna().tolist() == ids.tolist()


@pytest.mark.parametrize("others", [0.5, np.uint64(2**63 + 1)])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_long_ids_survive_a_file_that_stores_them_otherwise(run, new, others, output):
    ids = 2**62 + np.arange(len(new))
    new.assign(ref=ids).to_parquet("a.parquet")
    new[:1].assign(ref=others).to_parquet("b.parquet")
    run(f"{PREDICT} a.parquet b.parquet -o {output}")
    written = pd.read_csv(output, dtype=str) if output == "out.csv" else pd.read_parquet(output)
    assert written["ref"].tolist() == [*map(str, ids), str(others)]


def test_remembered_markers_reach_python_in_any_precision_or_case(run, sources, new):
    run("fit sources.csv --task site --label outcome --missing -99.9 --missing unknown -o m")
    model, X = tutelage.load("m"), features(new).astype({"dose": "float32"})
    gaps = X.assign(age=X["age"].mask(X.index < 3))
    marked = X.assign(age=X["age"].astype(object).mask(X.index < 3, "Unknown"))
    marked["dose"] = X["dose"].fillna(np.float32(-99.9))
    np.testing.assert_allclose(model.predict_proba(marked), model.predict_proba(gaps), atol=1e-9)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_stored_durations_are_numbers_and_stay_durations(run, answer, sources, suffix):
    stays = pd.to_timedelta(sources["age"].mask(sources.index == 3), "h")
    frame = sources.assign(age=stays)
    frame.to_parquet("a.parquet")
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
        book.active.append(list(row))
    book.save("a.xlsx")
    fitted = answer(f"fit a.{suffix} --task site --label outcome -o a.tutelage")
    assert fitted["features"]["age"] == "number"
    run(f"predict a.tutelage a.{suffix} -o out.parquet")
    output = pd.read_parquet("out.parquet")
    assert output["age"].dropna().tolist() == stays.dropna().tolist()
    expected = tutelage.load("a.tutelage").predict_proba(features(frame))
    np.testing.assert_allclose(output[P], expected, atol=1e-6)


def test_two_decimal_marks_in_one_output_are_announced(run, new):
    new.to_csv("german.csv", sep=";", decimal=",", index=False)
    assert "decimal marks differ" in run(f"{PREDICT} german.csv new.csv -o out.csv").stderr


def test_labels_that_are_named_twice_count_once(answer, new):
    result = answer(f"{PREDICT} new.csv --labelled new.csv --labelled new.csv -o out.csv")
    assert [task["labels"] for task in result["tasks"]] == [len(new)]


def test_times_that_lose_their_zone_get_a_note(run, sources):
    times = pd.date_range("2024-01-01 09:30", periods=len(sources), freq="7h")
    sources.assign(at=times.strftime("%Y-%m-%dT%H:%M-06:00")).to_csv("zoned.csv", index=False)
    sources.assign(at=times.strftime("%Y-%m-%d %H:%M")).to_csv("local.csv", index=False)
    run("fit zoned.csv --task site --label outcome -o m.tutelage")
    assert "time zone" not in run("predict m.tutelage zoned.csv -o out.csv").stderr
    assert "had a time zone at fit" in run("predict m.tutelage local.csv -o out.csv").stderr
