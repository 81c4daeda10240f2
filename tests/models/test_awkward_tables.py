"""Tables that must work as they are."""

from datetime import date, timedelta
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tutelage import MetaGPClassifier, load

ROWS = 80
LEVEL = np.random.default_rng(0).permutation(ROWS)
HIGH = LEVEL >= ROWS / 2
TABLE = pd.DataFrame({"task": np.arange(ROWS) % 4, "x": LEVEL})
OLD_YEAR = 1678 if pd.__version__.startswith("2.") else 1500  # pandas 2 holds nothing earlier


def fit(X, y):
    return MetaGPClassifier("task", random_state=0).fit(X, y)


def in_arrow(values):
    return pd.arrays.ArrowExtensionArray(pa.array(values))


DAYS = pd.date_range("2024", periods=ROWS).as_unit("ns")[LEVEL]
COLUMNS = {
    "text": np.where(HIGH, "yes", "no"),
    "text or missing": np.where(HIGH, "yes", None),
    "a number or missing": np.where(HIGH, 5.0, np.nan),
    "unused levels": pd.Categorical(np.where(HIGH, "c", "a"), list("abcd")),
    "booleans": HIGH,
    "booleans with gaps": pd.array(np.where(LEVEL % 20, HIGH, None), dtype="boolean"),
    "integers with gaps": pd.array(np.where(LEVEL % 20, LEVEL, None), dtype="Int64"),
    "arrow numbers": pd.array(LEVEL, dtype="float64[pyarrow]"),
    "arrow decimals": in_arrow([Decimal(int(level)) / 8 for level in LEVEL]),
    "arrow moments": in_arrow(DAYS),
    "arrow durations": in_arrow(DAYS - DAYS.min()),
    "arrow categories": in_arrow(pd.Categorical(np.where(HIGH, "c", "a"), list("abcd"))),
    "ISO dates as text": np.where(LEVEL % 20, DAYS.strftime("%Y-%m-%d "), " "),
    "decimals": [Decimal(int(level)) / 7 for level in LEVEL],
    "moments with a zone": pd.date_range("2024", periods=ROWS, freq="s", tz="Asia/Tokyo")[LEVEL],
    "old dates": [date(OLD_YEAR, 1, 1) + timedelta(int(level)) for level in LEVEL],
    "months": pd.period_range("2020", periods=ROWS, freq="M")[LEVEL],
    "durations": pd.to_timedelta(LEVEL, "min"),
    "bands": pd.cut(LEVEL, 4),
    "float32 far from zero": (1e7 + LEVEL).astype(np.float32),
    "huge numbers": 1e290 * LEVEL,
    "a wild outlier": np.where(LEVEL == ROWS - 1, 1e200, LEVEL),
    "a heap of zeros": np.where(HIGH, LEVEL, 0),
}


@pytest.mark.parametrize("column", COLUMNS)
def test_a_column_of_any_kind_carries_the_label(column):
    X, seen = TABLE.assign(x=COLUMNS[column]), TABLE["task"] < 3
    assert fit(X[seen], HIGH[seen]).score(X[~seen], HIGH[~seen]) >= 0.85


def test_constant_and_empty_columns_change_nothing_whatever_they_hold_later():
    model = fit(TABLE.assign(same=3, word="a", empty=np.nan, void=None, tiny=5e-324 * HIGH), HIGH)
    later = TABLE.assign(same=LEVEL, word="b", empty="text", void=LEVEL, tiny=1.0)
    assert_array_equal(model.predict_proba(later), fit(TABLE, HIGH).predict_proba(TABLE))
    assert model.feature_relevance_["x"] == 1


def test_where_no_column_varies_the_class_shares_are_learned():
    X = TABLE.assign(x=1)
    assert_allclose(fit(X, LEVEL < 20).predict_proba(X.assign(task=9))[:, 1], 0.25, atol=0.05)


@pytest.mark.parametrize(
    "tasks",
    [np.minimum(np.arange(ROWS), 3), np.arange(ROWS), LEVEL // 20, np.zeros(ROWS)],
    ids=["some of one row", "all of one row", "all of one class", "one task"],
)
def test_thin_tasks_still_teach_rows_that_are_read_alone(tasks):
    model = fit(TABLE.assign(task=tasks), HIGH)
    assert model.score(TABLE.assign(task=None), HIGH) > 0.9
    assert model.diagnose(TABLE.assign(task="new"))["novelty"].notna().all()


def test_two_rows_are_enough():
    X = pd.DataFrame({"task": ["a", "b"], "x": [0, 1]})
    assert fit(X, ["no", "yes"]).predict(X).tolist() == ["no", "yes"]


def test_duplicate_and_conflicting_rows_give_their_shares():
    X = pd.DataFrame({"task": np.arange(600) % 3, "x": np.repeat([0, 1, 2], 200)})
    y = np.arange(600) % 200 < np.repeat([40, 100, 190], 200)
    assert_allclose(fit(X, y).predict_proba(X[::200])[:, 1], [0.2, 0.5, 0.95], atol=0.05)


def test_a_category_first_seen_at_predict_lies_between_the_known_ones():
    model = fit(TABLE.assign(x=COLUMNS["text"]), HIGH)
    no, unseen, yes = model.predict_proba(TABLE[:3].assign(task=0, x=["no", "new", "yes"]))[:, 1]
    assert no + 0.2 < unseen < yes - 0.2


def test_a_gap_first_seen_at_predict_reads_as_a_typical_value():
    rows = TABLE[:3].assign(task=0, x=[37, np.nan, 42])
    below, gap, above = fit(TABLE, HIGH).predict_proba(rows)[:, 1]
    assert below < gap < above


def test_a_column_of_names_that_never_recur_is_left_out():
    model = fit(TABLE.assign(name=[f"row {row}" for row in range(ROWS)]), HIGH)
    assert model.feature_relevance_["name"] == 0


def test_numbers_that_one_typo_turned_into_text_draw_a_warning():
    with pytest.warns(UserWarning, match=r"'x' is text.*'6o'.*to_numeric"):
        fit(TABLE.assign(x=["6o", *LEVEL[1:].astype(str)]), HIGH)


def test_dates_as_text_whose_day_and_month_could_swap_draw_a_warning():
    with pytest.warns(UserWarning, match=r"'x' is text.*holds dates.*to_datetime"):
        fit(TABLE.assign(x=DAYS.strftime("%d/%m/%Y")), HIGH)


@pytest.mark.parametrize(
    ("levels", "converted"),
    [(["FALSE", "TRUE"], [False, True]), (["01", "02"], [1, 2]), ([False, True], [0.0, 1.0])],
)
def test_categories_match_after_a_reader_has_converted_them(levels, converted):
    as_learned, later = (TABLE.assign(x=np.take(x, HIGH.astype(int))) for x in (levels, converted))
    model = fit(as_learned, HIGH)
    assert_array_equal(model.predict_proba(later), model.predict_proba(as_learned))


@pytest.mark.parametrize(
    ("levels", "later"), [(["Female", "Male"], ["FEMALE", "male"]), (["01", "02"], [1, 2])]
)
def test_categorical_columns_match_in_another_case_or_by_value(levels, later):
    X, other = (TABLE.assign(x=pd.Categorical.from_codes(1 * HIGH, x)) for x in (levels, later))
    model = fit(X, HIGH)
    assert_array_equal(model.predict_proba(other), model.predict_proba(X))


def test_one_and_zero_as_text_are_the_booleans_of_fit():
    X = TABLE.assign(x=HIGH)
    model = fit(X, HIGH)
    later = X.assign(x=np.where(HIGH, "1", "0"))
    assert_array_equal(model.predict_proba(later), model.predict_proba(X))


def test_a_day_as_a_task_id_is_its_date():
    X = TABLE.assign(task=DAYS.min() + pd.to_timedelta(LEVEL % 2, "D"))
    assert fit(X, HIGH).tasks_.tolist() == ["2024-01-01", "2024-01-02"]


def test_a_task_that_is_only_an_unused_level_is_no_source():
    X = TABLE.assign(task=in_arrow(pd.Categorical(TABLE["task"], range(6))))
    assert fit(X, HIGH).tasks_.tolist() == ["0", "1", "2", "3"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("codes", [LEVEL.astype(str), pd.Categorical((LEVEL / 10).astype(str))])
def test_codes_that_are_meant_as_categories_draw_none(codes):
    assert fit(TABLE.assign(x=codes), HIGH).schema_.columns[0].kind == "category"


def test_many_classes():
    y = np.arange(160) % 32
    X = 5 * np.column_stack([y % 6, y // 6]) + np.random.default_rng(0).normal(size=(160, 2))
    assert MetaGPClassifier(random_state=0).fit(X, y).score(X, y) > 0.8


LABELS = {
    "text": pd.Series(["no", "yes"]),
    "text that looks missing": np.array(["NA", "None"]),
    "text of variable width": np.array(["no", "yes"], dtype=np.dtypes.StringDType()),
    "booleans": np.array([False, True]),
    "small integers": np.array([-1, 1], dtype=np.int8),
    "long integers": np.array([2**70, 2**70 + 1]),
    "nullable integers": pd.Series([3, 7], dtype="Int64"),
    "halves": np.array([0.5, 1.5]),
    "huge numbers": np.array([-1e100, 1e100]),
    "decimals": np.array([Decimal("0.1"), Decimal(2)]),
    "categories": pd.Series(pd.Categorical(["low", "high"], ["low", "unused", "high"])),
    "dates": np.array([date(2020, 1, 1), date(2021, 1, 1)]),
    "moments": pd.Series(pd.to_datetime(["2020", "2021"])),
    "moments with a zone": pd.Series(pd.to_datetime(["2020", "2021"], utc=True)),
    "bands": pd.cut(pd.Series([-1, 1]), [-np.inf, 0, np.inf]),
    "numbers and text": np.array([1, "1"], dtype=object),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_in_their_type_even_from_a_file(kind, tmp_path):
    y, clear = LABELS[kind][HIGH.astype(int)], np.abs(LEVEL - ROWS / 2) > 10
    model, expected = fit(TABLE, y), np.asarray(y)[clear].tolist()
    assert [type(label) for label in model.predict(TABLE[clear]).tolist()] == [*map(type, expected)]
    assert model.score(TABLE, y, sample_weight=clear) == 1
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").adapt(TABLE, y).predict(TABLE[clear]).tolist() == expected


def test_a_class_unseen_at_fit_scores_as_wrong():
    X = pd.DataFrame({"task": 0, "x": [0, 0, ROWS, ROWS]})
    assert fit(TABLE, HIGH.astype(int)).score(X, [0, 1, 1, 7]) == 0.5


def test_labels_of_which_none_is_a_class_cannot_be_scored():
    with pytest.raises(ValueError, match="model's classes are 0, 1"):
        fit(TABLE, 1 * HIGH).score(TABLE, np.where(HIGH, "1", "0"))


def test_booleans_are_the_classes_that_a_command_learned_as_text():
    y = np.where(HIGH, "TRUE", "FALSE").astype(object)
    model = fit(TABLE, y)
    assert model.score(TABLE, HIGH) == np.mean(model.predict(TABLE) == y) > 0.9


def test_labels_that_no_file_can_hold_work_until_they_are_saved(tmp_path):
    y = np.array(list(Enum("Answer", ["NO", "YES"])))[HIGH.astype(int)]
    model = fit(TABLE, y)
    assert np.mean(model.predict(TABLE) == y) > 0.9
    with pytest.raises(ValueError, match=r"cannot hold the label <Answer\.NO"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
