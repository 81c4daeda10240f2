"""What a command gives: results on standard output, notes on standard error, and files.

No text is read as markup, and files are checked before the work begins.
"""

import json
import math
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from numbers import Number
from os import W_OK, access
from pathlib import Path
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tutelage._files import replacing
from tutelage._words import printable

MOST_ROWS = 30

# Output that goes to a file or a pipe is never folded.
_ENDLESS = 100_000


def say(*lines: str) -> None:
    """Print each line of a result."""
    _write(sys.stdout, map(printable, lines))


def warn(message: str, kind: str = "Note") -> None:
    """Print one line on standard error."""
    with suppress(OSError):  # there is nowhere left to report it
        _write(sys.stderr, [f"{kind}: {printable(' '.join(message.splitlines()))}"])


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3, most: int | None = None
) -> None:
    """Print up to `most` rows between blank lines, with numbers aligned right."""
    every = list(rows)
    body = every[:most]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        numeric = any(isinstance(row[position], Number) for row in body)
        table.add_column(
            _cell(name, digits), justify="right" if numeric else "left", overflow="fold"
        )
    for row in body:
        table.add_row(*(_cell(value, digits) for value in row))
    console = Console(width=None if sys.stdout and sys.stdout.isatty() else _ENDLESS)
    with console.capture() as captured:
        console.print(table)
    lines = [line.rstrip() for line in captured.get().splitlines()]
    if len(every) > len(body):
        lines.append(f"and {len(every) - len(body):,} more; --json lists them all")
    _write(sys.stdout, ["", *lines, ""])


def show_json(result: Mapping[str, Any]) -> None:
    """Print a result as strict JSON, in which NaN and infinity are null."""
    _write(sys.stdout, [json.dumps(_plain(result), indent=2, allow_nan=False)])


def _write(stream: TextIO | None, lines: Iterable[str]) -> None:
    """If the reader has closed the pipe, as `head` does, drop the text and let the work go on."""
    if stream is None:
        return
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except OSError as error:
        # Python flushes the stream again at exit, which must not fail too.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def _cell(value: Any, digits: int) -> Text:
    value = _plain(value)
    if isinstance(value, float):
        return Text(f"{value:z.{digits}f}")
    if isinstance(value, int) and not isinstance(value, bool):
        return Text(f"{value:,}")
    return Text("-" if value is None else printable(str(value)))


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values as those that JSON has."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def check_outputs(
    inputs: Iterable[Path | None],
    *,
    table: Path | None = None,
    report: Path | None = None,
    model: Path | None = None,
) -> None:
    """Refuse an output that is also an input, has the wrong suffix or cannot be written."""
    from tutelage.io.formats import files_of
    from tutelage.io.writing import check_format, names_a_table

    outputs = [path for path in (table, report, model) if path]
    sources = [file for path in inputs if path for file in files_of(path)]
    for path in outputs:
        if any(same_file(path, source) for source in sources):
            raise ValueError(f"{path} is also an input, and would be lost. Choose another output.")
        _check_writable(path)
    for one, other in combinations(outputs, 2):
        if same_file(one, other):
            raise ValueError(f"{one} is named for two outputs. Give each its own file.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{report} must end in .html: a report is a web page.")
    if table:
        check_format(table)
    if model and names_a_table(model):
        raise ValueError(f"{model} is a table's name. Call the model {model.stem}.tutelage.")


def title(data: Sequence[Path]) -> str:
    """What a report calls the files that it is about."""
    return data[0].name + (f" and {len(data) - 1:,} more" if data[1:] else "")


def write_page(html: str, path: Path) -> None:
    """Write a report whole or not at all."""
    with replacing(path) as stream:
        stream.write(html.encode(errors="replace"))


def same_file(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()


def _check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device. Name a file to write.")
    if path.exists() and not access(path, W_OK):
        raise ValueError(f"{path} is read-only. Choose another output, or allow writing to it.")
    folder = path.resolve().parent
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise ValueError(
            f"{path} cannot be written in {folder}: {error.strerror}. Create that folder, or "
            "choose another."
        ) from error
