"""The model file: a zip of one JSON header and NumPy arrays, with no pickle and no code."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from numpy.lib import format as npy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from tutelage import _limits as limits
from tutelage._files import replacing
from tutelage._words import require
from tutelage.persistence import schema
from tutelage.persistence.fields import encode
from tutelage.persistence.migrations import migrate

HEADER = "model.json"
MOST_HEADER_BYTES = 64 * 2**20


class Stamp(BaseModel):
    """The part of the header that every version shares."""

    model_config = ConfigDict(strict=True)

    format: Literal["tutelage"]
    version: int


class UnreadableError(ValueError):
    """A refusal that already names the file."""


def write_model(path: str | os.PathLike[str], model: dict[str, Any]) -> None:
    """Write plain data that fits `schema.Model`."""
    schema.Model.model_validate(model)  # so that no file is written which cannot be read
    arrays: list[NDArray[Any]] = []
    header = {"format": "tutelage", "version": schema.VERSION, **encode(model, arrays)}
    _require_small(sum(array.nbytes for array in arrays), limits.MODEL_BYTES, path)
    # ZipInfo's fixed date makes equal models equal files.
    with replacing(path) as stream, ZipFile(stream, "w") as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


@contextmanager
def open_model(path: str | os.PathLike[str]) -> Iterator[schema.Model]:
    """The contents in the current format. A fault found here or in the block is refused."""
    with Path(path).open("rb") as stream:
        try:
            with ZipFile(stream) as archive:
                version, contents = _read_header(archive, path)
                tree = migrate(contents, version, partial(_read_array, archive, set()))
            yield schema.Model.model_validate(tree)
        except UnreadableError:
            raise
        except (
            *(ValueError, TypeError, LookupError, ArithmeticError, SyntaxError, RuntimeError),
            *(BadZipFile, zlib.error, TokenError, EOFError, OSError),
        ) as error:
            raise UnreadableError(
                f"{path} is damaged, or is not a Tutelage model ({_cause(error)}). "
                "Restore it from a copy, or fit the model again."
            ) from error


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


def _read_header(archive: ZipFile, path: str | os.PathLike[str]) -> tuple[int, dict[str, Any]]:
    methods = {member.compress_type for member in archive.infolist()}
    require(methods <= {ZIP_STORED, ZIP_DEFLATED}, "it is compressed in an unknown way")
    unpacked = sum(member.file_size for member in archive.infolist())
    _require_small(unpacked, limits.MODEL_BYTES + MOST_HEADER_BYTES, path)
    _require_small(archive.getinfo(HEADER).file_size, MOST_HEADER_BYTES, path)
    header = json.loads(archive.read(HEADER))
    version = Stamp.model_validate(header).version
    if version > schema.VERSION:
        raise UnreadableError(
            f"{path} is in model format {version}, from a newer Tutelage; this one reads up to "
            f"format {schema.VERSION}. Upgrade Tutelage to open it."
        )
    require(version > 0, f"there is no format {version}")
    return version, {key: header[key] for key in header if key not in Stamp.model_fields}


def _read_array(archive: ZipFile, used: set[int], number: Any) -> NDArray[Any]:
    require(type(number) is int, "an array has no number")
    # An array read many times would escape the limit on the unpacked size.
    require(number not in used, "an array is used twice")
    used.add(number)
    member = archive.getinfo(f"{number}.npy")
    with archive.open(member) as stream:
        # Check that the bytes are there before any memory is set aside for the shape.
        require(npy.read_magic(stream) == (1, 0), "an array is in an unknown format")
        shape, _, dtype = npy.read_array_header_1_0(stream)
        size = stream.tell() + prod(shape) * dtype.itemsize
        require(size == member.file_size, "an array is not of the size that it claims")
        stream.seek(0)
        array: NDArray[Any] = npy.read_array(stream, allow_pickle=False)
    return array


def _require_small(size: int, limit: int, path: str | os.PathLike[str]) -> None:
    if size > limit:
        raise UnreadableError(
            f"{path} unpacks to {size / 2**20:,.0f} MiB, past the limit of {limit // 2**20:,} MiB."
        )
