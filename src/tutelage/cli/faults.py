"""How a command ends when it does not succeed, and how warnings reach the user."""

import errno
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NoReturn

import typer

from tutelage._words import UnfamiliarValueWarning
from tutelage.cli.interrupts import interruptible
from tutelage.cli.terminal import warn

FAILED, BAD_INPUT = 1, 2

_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ENOMEM)
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)
# A message that advises an argument with no flag does so in a last sentence that starts thus.
_PYTHON_ADVICE = re.compile(r"(?<=\.) In Python, .*", re.DOTALL)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's warnings into notices, and its faults into one message and an exit code."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _notices(), interruptible():
                command(**arguments)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            _stop(message, FAILED if error.errno in _MACHINE_FAULTS else BAD_INPUT)
        except ValueError as error:
            _stop(str(error), BAD_INPUT)
        except MemoryError:
            _stop("Out of memory. Try fewer rows or columns, or a larger machine.", FAILED)

    return run


def _stop(message: str, code: int) -> NoReturn:
    warn(_PYTHON_ADVICE.sub("", message), "Error")
    raise typer.Exit(code)


@contextmanager
def _notices() -> Iterator[None]:
    """Show each distinct warning once, without its place in the source."""
    told = set()

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if str(message) not in told and not issubclass(category, _FOR_DEVELOPERS):
            told.add(str(message))
            warn(_PYTHON_ADVICE.sub("", str(message)))

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        # Reading the files has said the same already, with their own row numbers.
        warnings.simplefilter("ignore", UnfamiliarValueWarning)
        warnings.showwarning = show
        yield
