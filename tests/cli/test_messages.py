"""Notes and errors speak of the user's files and flags, and of nothing that only Python has."""

from tutelage import MetaGPClassifier, _limits

FIT = "fit sources.csv --task site --label outcome -o m.tutelage"


def test_one_note_has_all_unfamiliar_values_with_their_rows_in_the_file(run, new):
    new.loc[[4, 9], "age"], new.loc[6, "ward"] = 690, "annex"
    new.to_csv("odd.csv", index=False)
    (note,) = run("predict sites.tutelage odd.csv -o out.csv").stderr.splitlines()
    assert "'age' has 2 rows far outside" in note
    assert "such as 690; the first is row 6 of odd.csv" in note
    assert "'ward' has 1 row in categories" in note
    assert "'annex'; the first is row 8 of odd.csv" in note


def test_a_number_past_the_limit_is_placed_in_its_file(refusal, new):
    new.assign(dose=new["dose"].mask(new.index == 3, 1e308)).to_csv("odd.csv", index=False)
    assert "odd.csv, row 5, column 'dose'" in refusal("predict sites.tutelage odd.csv -o out.csv")


def test_a_very_long_cell_is_read(run, new, read):
    new.assign(remark="x" * 140_000).to_csv("long.csv", index=False)
    run("predict sites.tutelage long.csv -o out.csv")
    assert read("out.csv")["remark"].str.len().eq(140_000).all()


def test_a_fit_that_has_not_converged_advises_no_argument(run, monkeypatch):
    monkeypatch.setattr(MetaGPClassifier, "converged_", False)
    assert run(FIT).stderr.rstrip().endswith("may be rough. Check them with evaluate.")


def test_a_model_that_is_too_large_advises_no_argument(refusal, monkeypatch):
    monkeypatch.setattr(_limits, "MODEL_BYTES", -1)
    assert refusal(FIT).endswith("Merge tasks or classes.")
