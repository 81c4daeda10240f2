"""Tasks made from the handwritten digits that ship with scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

# Each even digit meets the next three odd ones, so every digit serves three tasks.
_PAIRS = [(even, (even + gap) % 10) for even in range(0, 10, 2) for gap in (1, 3, 5)]


def load_digit_pairs() -> tuple[pd.DataFrame, pd.Series]:
    """Load fifteen tasks, each to tell one even handwritten digit from one odd.

    Every digit serves three tasks, so a task that is held out has relatives among the rest. No
    image is in two tasks. The images are those of `sklearn.datasets.load_digits`: the Optical
    Recognition of Handwritten Digits data of E. Alpaydin and C. Kaynak.

    Returns
    -------
    X : DataFrame of shape (1797, 65)
        The column ``task``, such as ``"4 or 7"``, then 8 × 8 pixels from 0 to 16.
    y : Series of shape (1797,)
        Named ``label``: ``"even"`` or ``"odd"``.

    Examples
    --------
    >>> from tutelage.datasets import load_digit_pairs
    >>> X, y = load_digit_pairs()
    >>> X.shape, X["task"].nunique()
    ((1797, 65), 15)
    """
    pixels, digits = load_digits(return_X_y=True, as_frame=True)
    tasks = np.empty(len(digits), dtype=object)
    for digit in range(10):
        names = [f"{even} or {odd}" for even, odd in _PAIRS if digit in (even, odd)]
        rows = np.flatnonzero(digits == digit)
        tasks[rows] = np.resize(names, len(rows))
    X = pixels.astype(int)
    X.insert(0, "task", tasks)
    return X, pd.Series(np.where(digits % 2, "odd", "even"), name="label")
