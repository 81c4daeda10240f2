"""Giving each value of a column one spelling, and saying which cells that changed."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from tutelage._words import notice, quoted
from tutelage.preprocessing.text_matching import TRUTHS, fold, match


def unify(text: pd.Series, match_case: bool, known: Mapping[str, str] | None = None) -> pd.Series:
    """Give each value the spelling that `known` pairs it with, or else its commonest."""
    codes, distinct = text.array.factorize()
    spellings = np.array(distinct)[
        np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    ].tolist()
    kept = dict(known or match(spellings, _truths_among(spellings), match_case))
    commonest: dict[str, str] = {}
    for spelling in spellings:
        if spelling not in kept:
            kept[spelling] = commonest.setdefault(fold(spelling, match_case), spelling)
    changed = {old: new for old, new in kept.items() if old != new}
    if not changed:
        return text
    notice(f"In column {quoted(text.name)}, {_describe(changed)}")
    return text.map(kept).astype(text.dtype)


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
