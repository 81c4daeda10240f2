"""Which differently typed texts are one name, label or category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import pandas as pd

from tutelage._words import notice, quoted
from tutelage.preprocessing.text_matching import TRUTHS

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_START = r"[=+\-@\t\r]"
# A whole number, then decimals that leave it the same. 1,000 is not 1.
WHOLE_NUMBER = r"^(-?\d+)(?:\.0+|,00?)$"

_APOSTROPHE = re.compile(f"^'(?={FORMULA_START})")
_FULL_STOP = re.compile(r"(?<=[^\W\d]{2})\.$")
_WHOLE_NUMBER = re.compile(WHOLE_NUMBER)


def fold(text: str, match_case: bool = False) -> str:
    """The form that all spellings of a text share."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = _WHOLE_NUMBER.sub(r"\1", _FULL_STOP.sub("", _APOSTROPHE.sub("", plain)))
    return plain if match_case else plain.casefold()


def by_form(known: Iterable[str], match_case: bool = False) -> dict[str, str]:
    """Each known text under its folded form, unless another shares that form."""
    forms = {text: fold(text, match_case) for text in known}
    counts = Counter(forms.values())
    return {form: text for text, form in forms.items() if counts[form] == 1}


def match(texts: Iterable[str], known: Collection[str], match_case: bool = False) -> dict[str, str]:
    """Pair each text with the known one that it spells, where exactly one fits.

    If those known are true and false, then 1 and 0 spell them too.
    """
    exact, forms = set(known), by_form(known, match_case)
    if {form.casefold() for form in forms} == set(TRUTHS):
        forms |= {TRUTHS[form.casefold()]: text for form, text in forms.items()}
    pairs = ((text, text if text in exact else forms.get(fold(text, match_case))) for text in texts)
    return {text: spelling for text, spelling in pairs if spelling is not None}


def unify(text: pd.Series, match_case: bool, known: Collection[str] = ()) -> pd.Series:
    """Give each value its known spelling, or else its commonest, and say what changed."""
    spellings = text.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    kept = match(spellings, known or _truths_among(spellings), match_case)
    commonest: dict[str, str] = {}
    for spelling in spellings:
        if spelling not in kept:
            kept[spelling] = commonest.setdefault(fold(spelling, match_case), spelling)
    changed = {old: new for old, new in kept.items() if old != new}
    if not changed:
        return text
    notice(f"In column {quoted(text.name)}, {_describe(changed)}")
    return text.map(kept).astype(text.dtype)


def _truths_among(spellings: pd.Index) -> list[str]:
    """The first spellings of true and false, if 1 and 0 are the only other values."""
    first = {fold(spelling): spelling for spelling in reversed(spellings)}
    mixed = set(TRUTHS) < set(first) <= {*TRUTHS, *TRUTHS.values()}
    return [first[truth] for truth in TRUTHS] if mixed else []


def _describe(changed: dict[str, str], most: int = 3) -> str:
    pairs = [f"{quoted(old)} is read as {quoted(new)}" for old, new in changed.items()]
    rest = f", and {len(pairs) - most:,} more likewise" if len(pairs) > most else ""
    alike = (pair for pair in changed.items() if fold(pair[0]) == fold(pair[1]))
    by_case = any(fold(old, True) != fold(new, True) for old, new in alike)
    way_out = " If letter case tells them apart, add --match-case." if by_case else ""
    return f"{', '.join(pairs[:most])}{rest}.{way_out}"
