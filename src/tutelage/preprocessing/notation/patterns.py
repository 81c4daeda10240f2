"""Matching a column of text against a regular expression."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Arrow compiles its pattern at every call, which takes as long as Python needs for this many texts.
FEW_TEXTS = 2_000


def fullmatch(text: pd.Series, pattern: str) -> pd.Series:
    """Whether each text fits the whole pattern. No text may be missing."""
    if len(text) > FEW_TEXTS:
        return text.str.fullmatch(f"(?:{pattern})").astype(bool)
    cells = text.to_numpy(object).tolist()
    fitting = set(filter(re.compile(pattern).fullmatch, set(cells)))
    return pd.Series(np.array([cell in fitting for cell in cells], dtype=bool), text.index)


def count_matches(text: pd.Series, pattern: str) -> int:
    """How many texts hold the pattern somewhere."""
    return int(np.count_nonzero(pc.match_substring_regex(pa.array(text.array), pattern)))
