"""Case ids, by which a row that comes again is told from another with equal features."""

from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from tutelage._words import listed, quoted
from tutelage.gp.arrays import Indices, require
from tutelage.preprocessing.values import as_text

NO_CASE = 0  # the digest of a row that came with no id


def read_case_ids(ids: Any, rows: pd.Index, tasks: list[Indices]) -> Indices:
    """A digest of each row's id, which is all that a model keeps of it.

    `tasks` holds the positions of each task's rows, among which no id may come twice.
    """
    cells = np.asarray(ids, dtype=object)
    require(
        cells.shape == (len(rows),),
        f"ids must hold one id for each of the {len(rows):,} rows of X, as a list or a column "
        f"does, but its shape is {cells.shape}.",
    )
    texts = ["" if gap else as_text(cell) for cell, gap in zip(cells, pd.isna(cells), strict=True)]
    if not all(texts):
        empty = rows[[not text for text in texts]].tolist()
        raise ValueError(f"The id is empty in rows {listed(empty)}. Give every case its own id.")
    digests = np.array([_digest(text) for text in texts], dtype=np.int64)
    for own in tasks:
        values, counts = np.unique(digests[own], return_counts=True)
        if len(values) < len(own):
            twice = own[digests[own] == values[counts.argmax()]]
            raise ValueError(
                f"The id {quoted(texts[twice[0]])} is repeated in rows "
                f"{listed(rows[twice].tolist())}, which are of one task. Keep one of them."
            )
    return digests


def _digest(text: str) -> int:
    """From 1 to 2^63 − 1. Among a million ids, two share one with a chance of 5 in 10^8."""
    hashed = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(hashed) >> 1 or 1
