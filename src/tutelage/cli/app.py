"""The `tutelage` command: its subcommands, how they end on a fault, and how warnings are shown."""

import errno
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

import tutelage
from tutelage._words import UnfamiliarValueWarning
from tutelage.cli import interruptible
from tutelage.cli.adapt import adapt, suggest
from tutelage.cli.demo import demo
from tutelage.cli.evaluate import combine, evaluate, validate
from tutelage.cli.fit import fit
from tutelage.cli.inspect import inspect
from tutelage.cli.output import warn
from tutelage.cli.predict import predict
from tutelage.cli.teach import lesson, teach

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


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """A flag takes no value, so the help shows no type beside it."""
    for parameter in parameters:
        if isinstance(parameter.default, bool) or "--help" in parameter.opts:
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tutelage {tutelage.__version__}")
        raise typer.Exit


@app.callback()
def _tutelage(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn from related groups of data, predict at a new group, and teach what was learned.

    Start with: tutelage demo
    """


_COMMANDS = demo, evaluate, fit, predict, suggest, adapt, validate, combine, inspect, lesson, teach
for _command in _COMMANDS:
    app.command(cls=_Command)(guarded(_command))
