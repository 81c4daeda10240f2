"""The files that a command will write, checked before the work begins."""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import combinations
from os import W_OK, access
from pathlib import Path

from tutelage._files import replacing


def check_outputs(
    inputs: Iterable[Path | None],
    *,
    table: Path | None = None,
    report: Path | None = None,
    model: Path | None = None,
) -> None:
    """Refuse an output that is also an input, has the wrong suffix or cannot be written."""
    from tutelage.io.formats.folders import files_of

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
    if table or model:
        _check_suffixes(table, model)


def title(data: Sequence[Path]) -> str:
    """What a report calls the files that it is about."""
    return data[0].name + (f" and {len(data) - 1:,} more" if data[1:] else "")


def write_page(html: str, path: Path) -> None:
    """Write a report whole or not at all."""
    with replacing(path) as stream:
        stream.write(html.encode(errors="replace"))


def _check_suffixes(table: Path | None, model: Path | None) -> None:
    from tutelage.io.writing import check_format, names_a_table

    if table:
        check_format(table)
    if model and names_a_table(model):
        raise ValueError(f"{model} is a table's name. Call the model {model.stem}.tutelage.")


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
