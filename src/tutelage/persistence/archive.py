"""The model file: a zip of one JSON header and NumPy arrays, with no pickle and no code."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from tutelage import _limits as limits
from tutelage._files import replacing
from tutelage.gp.arrays import require
from tutelage.persistence.codec import flatten, rebuild

# Field names of the stored records are part of the format. To change one, raise the version and
# have `_read_header` bring older headers up to date.
VERSION = 1
HEADER = "model.json"
MOST_HEADER_BYTES = 64 * 2**20

Parameter = bool | int | float | str | None


class Stamp(BaseModel):
    """The part of the header that every version shares."""

    model_config = ConfigDict(strict=True)

    format: Literal["tutelage"]
    version: int


class Header(Stamp):
    estimator: str
    parameters: dict[str, Parameter]
    vocabulary: dict[str, Any]
    engine: dict[str, Any]


class UnreadableError(ValueError):
    """A refusal that already names the file."""


@dataclass(frozen=True)
class ModelFile:
    header: Header
    archive: ZipFile
    _read: set[int] = field(default_factory=set)

    def record(self, kind: type, tree: dict[str, Any]) -> Any:
        return rebuild(kind, tree, self._array)

    def _array(self, number: int) -> NDArray[Any]:
        # An array read many times would escape the limit on the unpacked size.
        require(number not in self._read, "an array is used twice")
        self._read.add(number)
        member = self.archive.getinfo(f"{number}.npy")
        with self.archive.open(member) as stream:
            # Believe the shape only if the bytes are there, before any memory is set aside.
            require(npy.read_magic(stream) == (1, 0), "an array is in an unknown format")
            shape, _, dtype = npy.read_array_header_1_0(stream)
            size = stream.tell() + prod(shape) * dtype.itemsize
            require(size == member.file_size, "an array is not of the size that it claims")
            stream.seek(0)
            array: NDArray[Any] = npy.read_array(stream, allow_pickle=False)
        return array


def write_model(
    path: str | os.PathLike[str],
    estimator: str,
    parameters: dict[str, Any],
    vocabulary: object,
    engine: object,
) -> None:
    arrays: list[NDArray[Any]] = []
    header = Header(
        format="tutelage",
        version=VERSION,
        estimator=estimator,
        parameters={name: _plain(value) for name, value in parameters.items()},
        vocabulary=flatten(vocabulary, arrays),
        engine=flatten(engine, arrays),
    )
    _require_small(sum(array.nbytes for array in arrays), limits.MODEL_BYTES, path)
    # ZipInfo's fixed date makes equal models equal files.
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header.model_dump(), allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


@contextmanager
def open_model(path: str | os.PathLike[str]) -> Iterator[ModelFile]:
    """Any fault in the contents, found here or in the block, is refused by the file's name."""
    with Path(path).open("rb") as stream:
        try:
            with ZipFile(stream) as archive:
                yield ModelFile(_read_header(archive, path), archive)
        except UnreadableError:
            raise
        except (
            *(ValueError, TypeError, LookupError, ArithmeticError, SyntaxError, RuntimeError),
            *(BadZipFile, zlib.error, TokenError, EOFError, OSError),
        ) as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise UnreadableError(
                f"{path} is damaged, or is not a Tutelage model ({cause}). "
                "Restore it from a copy, or fit the model again."
            ) from error


def _read_header(archive: ZipFile, path: str | os.PathLike[str]) -> Header:
    methods = {member.compress_type for member in archive.infolist()}
    require(methods <= {ZIP_STORED, ZIP_DEFLATED}, "it is compressed in an unknown way")
    unpacked = sum(member.file_size for member in archive.infolist())
    _require_small(unpacked, limits.MODEL_BYTES + MOST_HEADER_BYTES, path)
    _require_small(archive.getinfo(HEADER).file_size, MOST_HEADER_BYTES, path)
    contents = json.loads(archive.read(HEADER))
    version = Stamp.model_validate(contents).version
    if version > VERSION:
        raise UnreadableError(
            f"{path} is in model format {version}, from a newer Tutelage; this one reads up to "
            f"format {VERSION}. Upgrade Tutelage to open it."
        )
    require(version > 0, f"there is no format {version}")
    return Header.model_validate(contents)


def _require_small(size: int, limit: int, path: str | os.PathLike[str]) -> None:
    if size > limit:
        raise UnreadableError(
            f"{path} unpacks to {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB."
        )


def _plain(parameter: Any) -> Any:
    """A random generator's state is spent once the model is fitted, so it is not kept."""
    if isinstance(parameter, np.random.RandomState | np.random.Generator):
        return None
    return parameter.item() if isinstance(parameter, np.generic) else parameter
