"""The wording that errors, notices and reports share."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack

LONGEST_QUOTE = 60
NO_ID_NAME = "(no id)"  # what a table or a figure calls the rows that name no task

# Control codes, and the marks that reverse the direction of the text that follows them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class UnfamiliarValueWarning(UserWarning):
    """Rows to be predicted hold a new category, or a number far outside those of `fit`.

    The rows are predicted all the same. To refuse them instead, make this warning an error.

    Examples
    --------
    >>> import warnings, tutelage
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", tutelage.UnfamiliarValueWarning)
    """


def require(condition: object, fault: str) -> None:
    """Raise a ValueError that states the fault unless the condition holds."""
    if not condition:
        raise ValueError(fault)


@contextmanager
def prefixing_errors(place: object) -> Iterator[None]:
    """Start the message of any `ValueError` with its place, such as a file or a key."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def notice(message: str, category: type[Warning] = UserWarning) -> None:
    """Tell the user of something that was repaired, left out or worth a look.

    The warning points at the first line outside this package, which is the user's own call.
    """
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    depth = len(list(takewhile(lambda module: module.startswith("tutelage."), modules)))
    warnings.warn(message, category, stacklevel=depth + 1)


def counted(number: int, noun: str) -> str:
    """'1 row', '1,200 rows', '3 classes'."""
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def quoted(value: object) -> str:
    """A user's text in quotes, shortened, with control characters made visible. Numbers go bare."""
    text = str(value)
    if not isinstance(value, str):
        return text
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def printable(text: str) -> str:
    """The text with its control codes spelt out, so that a terminal or a page only shows them."""
    return _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text)


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few values in quotes, and a count of the rest."""
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def nearest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """The choice that `word` most probably misspells, if any is close."""
    by_lower_case = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    known = list(choices)
    close = nearest(word, known)
    return f"Did you mean {quoted(close)}?" if close else f"Choose from {listed(known)}."
