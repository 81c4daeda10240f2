"""Parquet files, cut into pieces that one worker can hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from tutelage.cluster.shards import computed, later
from tutelage.tables.io.folders import PARQUET, check_alike, keys_of, parquet_files
from tutelage.tables.io.parquet import group_sizes
from tutelage.tables.io.reading import check_distinct, read_parquet_table
from tutelage.tables.options import ReadOptions
from tutelage.tables.table import Table

PIECE_CELLS = 2**22  # a piece ends with the row group that takes it past this


@dataclass(frozen=True)
class Piece:
    path: Path  # absolute, since workers start in folders of their own
    keys: dict[str, str] = field(default_factory=dict)
    groups: range = range(0)

    def read(self, options: ReadOptions) -> Table:
        return read_parquet_table(self.path, options, self.keys, self.groups)


def find_pieces(data: Sequence[Path], options: ReadOptions) -> tuple[list[Piece], int]:
    """The pieces of these files and folders, and how many rows they hold."""
    files = [file for path in data for file in _files(path.absolute())]
    check_distinct([file.path for file in files])
    heads = computed([later(_head, file, options)() for file in files])
    check_alike([(file.path, names) for file, (names, _) in zip(files, heads, strict=True)])
    pieces = [piece for file, head in zip(files, heads, strict=True) for piece in _cut(file, *head)]
    if not pieces:
        raise ValueError(f"The files in {data[0]} have no rows.")
    return pieces, sum(sum(sizes) for _, sizes in heads)


def _files(path: Path) -> list[Piece]:
    if path.is_dir():
        return [Piece(file, keys_of(file, path)) for file in parquet_files(path)]
    path.stat()
    if path.suffix.lower() not in PARQUET:
        raise ValueError(
            f"With --scheduler, the workers read Parquet files, and {path.name} is not one. Give "
            "a folder of them, or leave out --scheduler."
        )
    return [Piece(path)]


def _head(file: Piece, options: ReadOptions) -> tuple[list[str], list[int]]:
    """The names of a file's columns, and the rows of each of its row groups."""
    if not file.path.exists():
        raise ValueError(
            f"A worker cannot see {file.path}. Put the files where every worker finds them under "
            "the same path."
        )
    return file.read(options).names, group_sizes(file.path)


def _cut(file: Piece, names: list[str], sizes: list[int]) -> list[Piece]:
    starts = np.cumsum([0, *sizes])
    _, firsts = np.unique(starts[:-1] * len(names) // PIECE_CELLS, return_index=True)
    spans = pairwise([*firsts.tolist(), len(sizes)])
    return [replace(file, groups=range(a, b)) for a, b in spans if starts[b] > starts[a]]
