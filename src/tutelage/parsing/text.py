"""Text as a number, and matched to a pattern or to other spellings of a name or a category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tutelage._words import notice, quoted
from tutelage.gp.arrays import Array, Mask

Form = Callable[[str], Hashable]

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_START = r"[=+\-@\t\r]"
# A whole number, then decimals that leave it the same. 1,000 is not 1.
WHOLE_NUMBER = r"^(-?\d+)(?:\.0+|,00?)$"
TRUTHS = {"false": "0", "true": "1"}

_APOSTROPHE = re.compile(f"^'(?={FORMULA_START})")
_FULL_STOP = re.compile(r"(?<=[^\W\d]{2})\.$")
_WHOLE_NUMBER = re.compile(WHOLE_NUMBER)
# A comma before exactly three digits may group thousands, so it is not taken for a decimal mark.
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:e[+-]?\d{1,3})?", re.ASCII)
_PADDED = re.compile(r"0\d")
_LARGEST_WHOLE_SINGLE = 2**24

# Arrow compiles its pattern at every call, which takes as long as Python needs for this many texts.
FEW_TEXTS = 2_000

_GROUPING = "' ’\xa0\u2009\u202f"
_CURRENCY = "$€£¥₹"
_UNIT = f"[{_CURRENCY}%]"
_THOUSANDS = {".": ",", ",": "."}


@lru_cache(2**14)
def fold(text: str, match_case: bool = False) -> str:
    """The form that all spellings of a text share.

    It drops differences of spacing, Unicode form and letter case, a closing full stop, the
    apostrophe that guards a formula, and the `.0` of a whole number.
    """
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    plain = _WHOLE_NUMBER.sub(r"\1", _FULL_STOP.sub("", _APOSTROPHE.sub("", plain)))
    return plain if match_case else plain.casefold()


def by_form(known: Iterable[str], form: Form = fold) -> dict[Hashable, str]:
    """Each known text under its form, unless it has none or another text shares it."""
    forms = {text: form(text) for text in known}
    counts = Counter(forms.values())
    return {key: text for text, key in forms.items() if key is not None and counts[key] == 1}


def match(
    texts: Iterable[str],
    known: Collection[str],
    match_case: bool = False,
    *,
    by_value: bool = False,
) -> dict[str, str]:
    """Pair each text with the known one that it spells, where exactly one fits.

    An equal text comes first, then one of the same `fold`, then 1 and 0 for true and false.
    With `by_value`, equal numbers match too, in double or in single precision.
    """
    exact = set(known)
    pairs = {text: text if text in exact else None for text in texts}
    forms: list[Form] = [partial(fold, match_case=match_case), _truth]
    for form in [*forms, _value, _single] if by_value else forms:
        if not (unpaired := [text for text, pair in pairs.items() if pair is None]):
            break
        candidates = by_form(known, form)
        pairs |= {text: candidates.get(form(text)) for text in unpaired}
    return {text: pair for text, pair in pairs.items() if pair is not None}


def match_levels(
    texts: Collection[str],
    levels: Collection[str],
    match_case: bool = False,
    *,
    converted: bool = False,
) -> dict[str, str]:
    """As `match`, for a column's categories.

    Numbers match by value if the cells were `converted` to numbers, as a reader makes 7 of 007,
    or if every level is a number written as Python writes it. Otherwise 1.10 may be a code
    that differs from 1.1. As text, 007 is always a code.
    """
    pairs = match(texts, levels, match_case, by_value=converted)
    if not converted and len(pairs) < len(texts) and all(map(_is_plain_number, levels)):
        numbers = (text for text in texts if text not in pairs and not _PADDED.match(text))
        pairs |= match(numbers, levels, match_case, by_value=True)
    return pairs


def loosest_form(text: str) -> Hashable:
    """Texts that differ in this never match, so it spares a search among many levels."""
    if (value := _value(text)) is None:
        return fold(text)
    return value if (single := _single(text)) is None else single


def number_of(text: str) -> Decimal | None:
    """The number that a text plainly spells, with either decimal mark."""
    plain = fold(text).replace("−", "-")
    return Decimal(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else None


def _truth(text: str) -> str | None:
    form = fold(text)
    return form if form in TRUTHS.values() else TRUTHS.get(form)


def _value(text: str) -> Decimal | None:
    return number_of(_truth(text) or text)


def _single(text: str) -> np.float32 | None:
    """A fraction as a float32 column holds it. Whole numbers are left out, lest long ids merge."""
    value = _value(text)
    if value is None or abs(value) >= _LARGEST_WHOLE_SINGLE or value % 1 == 0:
        return None
    return np.float32(value)


def _is_plain_number(text: str) -> bool:
    value = number_of(text)
    return value is not None and text in (str(int(value)), repr(float(value)))


def matching(texts: Sequence[str], pattern: str) -> Mask:
    """Whether each text fits the whole pattern."""
    if len(texts) > FEW_TEXTS:
        return np.array(pc.match_substring_regex(pa.array(texts), f"^(?:{pattern})$"))
    return np.fromiter(map(bool, map(re.compile(pattern).fullmatch, texts)), bool, len(texts))


def fullmatch(text: pd.Series, pattern: str) -> pd.Series:
    """As `matching`, for a column in which no text is missing."""
    return pd.Series(
        matching(text if len(text) > FEW_TEXTS else text.tolist(), pattern), text.index
    )


def one_spelling(
    counts: Mapping[str, int], name: object, match_case: bool, known: Mapping[str, str]
) -> dict[str, str]:
    """For each text of a column, the spelling that `known` pairs it with, or else its commonest."""
    spellings = sorted(counts, key=lambda spelling: -counts[spelling])
    kept = dict(known or match(spellings, _truths_among(spellings), match_case))
    commonest: dict[str, str] = {}
    for spelling in spellings:
        if spelling not in kept:
            kept[spelling] = commonest.setdefault(fold(spelling, match_case), spelling)
    if changed := {old: new for old, new in kept.items() if old != new}:
        notice(f"In column {quoted(name)}, {_describe(changed)}")
    return kept


def unify(text: pd.Series, match_case: bool, known: Mapping[str, str] | None = None) -> pd.Series:
    """The column with `one_spelling` for each value."""
    counts = text.value_counts(sort=False).to_dict()
    return text.map(one_spelling(counts, text.name, match_case, known or {})).astype(text.dtype)


def _truths_among(spellings: list[str]) -> Collection[str]:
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


def _grammar(mark: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUPING}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    amount = rf"(?:[{_CURRENCY}] ?-?)?{digits}(?:[{_GROUPING}]?{_UNIT})?"
    return rf"[+−-]?(?:{amount}|(?i:inf|infinity))"


_GRAMMARS = {mark: _grammar(mark, thousands) for mark, thousands in _THOUSANDS.items()}
NUMBER = "|".join(_GRAMMARS.values())


def looks_like_number(text: pd.Series, mark: str | None = None) -> pd.Series:
    """Whether each text is a number with this decimal mark or, by default, with either."""
    return fullmatch(text, _GRAMMARS[mark] if mark else NUMBER)


def units_of(text: pd.Series) -> pd.Series:
    """Each number's currency or percent sign, or "" if it has none."""
    return text.str.replace(f"[^{_CURRENCY}%]", "", regex=True)


def parse_numbers(text: pd.Series, mark: str, unit: str = "") -> Array:
    """The values of texts that look like numbers. 52% is 0.52, as a spreadsheet stores it."""
    if mark == "," or text.str.contains("[^0-9.eE-]").any():
        text = text.str.replace(f"[{_THOUSANDS[mark]}{_GROUPING}{_CURRENCY}%+]", "", regex=True)
        text = text.str.replace(",", ".").str.replace("−", "-").str.replace("--", "")
    return to_floats(text) / (100 if "%" in unit else 1)


def to_floats(text: pd.Series) -> Array:
    """Plainly written numbers, and NaN where there is no text."""
    return np.asarray(pa.array(text.array).cast(pa.float64()))
