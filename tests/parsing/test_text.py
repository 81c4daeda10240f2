import numpy as np
import pytest

from tutelage.parsing.text import match, match_levels


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("New  York", "New York"),
        ("new\xa0york", "New York"),
        ("Yes.", "yes"),
        ("cafe\u0301", "café"),
        ("STRASSE", "Straße"),
        ("106.0", "106"),
        ("'=1+1", "=1+1"),
        ("1", "TRUE"),
        ("False", "0"),
    ],
)
def test_spellings_of_one_text(typed, known):
    assert match([typed], ["other", known]) == {typed: known}


@pytest.mark.parametrize(("typed", "known"), [("007", "7"), ("1,000", "1"), ("1.10", "1.1")])
def test_codes_stay_apart(typed, known):
    assert match([typed], [known]) == {}


def test_an_equal_text_wins_and_a_tie_matches_nothing():
    assert match(["hid", "hId", "HID"], ["hid", "hId"]) == {"hid": "hid", "hId": "hId"}


def test_letter_case_can_be_made_to_count():
    assert match(["a", "B "], ["A", "B"], match_case=True) == {"B ": "B"}


def test_levels_that_are_plain_numbers_match_by_value():
    typed = ["0.50", "1,5", "1e1", "010", str(float(np.float32(0.1))), "0.11"]
    expected = {"0.50": "0.5", "1,5": "1.5", "1e1": "10", typed[4]: "0.1"}
    assert match_levels(typed, ["0.1", "0.5", "1.5", "10"]) == expected


def test_levels_that_are_codes_match_by_value_only_once_a_reader_has_converted_them():
    assert match_levels(["7", "1.1"], ["007", "1.10"]) == {}
    assert match_levels(["7", "1.1"], ["007", "1.10"], converted=True) == {
        "7": "007",
        "1.1": "1.10",
    }


def test_long_ids_that_differ_in_their_last_digit_stay_apart():
    assert match([str(2**60 + 1)], [str(2**60)], by_value=True) == {}
