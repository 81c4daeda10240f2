"""A folder of Parquet files, which together are one table."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from tutelage._words import listed

PARQUET = (".parquet", ".pq")
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"  # names the subfolder of the rows where a key is missing


def files_of(path: Path) -> list[Path]:
    """The file itself, or a folder's."""
    return parquet_files(path) if path.is_dir() else [path]


def parquet_files(folder: Path) -> list[Path]:
    """Those at any depth, but not the hidden files and the notes that writers leave beside them."""
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in PARQUET
        and not any(map(_is_hidden, path.relative_to(folder).parts))
        and not path.is_dir()
    ]
    if not found:
        raise ValueError(
            f"{folder} holds no Parquet files (.parquet or .pq). Give a folder of them, or name "
            "each file."
        )
    return found


def keys_of(path: Path, folder: Path) -> dict[str, str]:
    """The columns that a file's subfolders give, as in `site=north/part-0.parquet`."""
    pairs = (name.partition("=") for name in path.relative_to(folder).parts[:-1])
    return {
        unquote(key): "" if value == NO_VALUE else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def check_alike(files: Sequence[tuple[Path, Sequence[str]]]) -> None:
    """Refuse files, each given with the names of its columns, that cannot be one table."""
    (first, expected), *others = files
    for path, names in others:
        lacking, extra = sorted({*expected} - {*names}), sorted({*names} - {*expected})
        faults = [f"lacks {listed(lacking)}"] if lacking else []
        faults += [f"also has {listed(extra)}"] if extra else []
        if faults:
            raise ValueError(
                f"The columns of {path} differ from those of {first}: it {', and '.join(faults)}. "
                "Give every file the same columns, or move this one away."
            )


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name
