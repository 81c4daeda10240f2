"""Writing a file whole or not at all."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file beside `path`, which takes its place only if the block finishes.

    It is never open to more users than the file that it replaces. Those that killed runs left
    for the same path are removed.
    """
    target = Path(path).resolve()
    prefix = f".tutelage-{sha256(os.fsencode(target.name)).hexdigest()[:12]}-"
    try:
        _remove_abandoned(target.parent, prefix)
        with ExitStack() as cleanup:
            temporary, descriptor = _create(target, prefix, cleanup)
            with os.fdopen(descriptor, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            temporary.replace(target)
    except OSError as error:
        # Name the file that the user asked for, not the temporary one.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


def _create(target: Path, prefix: str, cleanup: ExitStack) -> tuple[Path, int]:
    """A new temporary file, which stays locked until `cleanup` removes it."""
    old = target.stat() if target.exists() else None
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    while True:
        temporary = target.with_name(f"{prefix}{secrets.token_hex(6)}.part")
        cleanup.callback(_remove, temporary)
        descriptor = os.open(temporary, flags, 0o600 if old else 0o666)
        if sys.platform == "win32":
            return temporary, descriptor
        # A second descriptor keeps the lock after the stream closes, until the file is renamed.
        cleanup.callback(os.close, os.dup(descriptor))
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if temporary.exists():
            if old:
                _copy_access(old, descriptor)
            return temporary, descriptor
        os.close(descriptor)  # another run took it for abandoned, just before it was locked


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(old.st_mode)
    with suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, old.st_uid, -1)
    try:
        os.fchown(descriptor, -1, old.st_gid)
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # another group gets what all others do
    with suppress(OSError):  # some file systems have no permissions
        os.fchmod(descriptor, mode)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """A running writer holds its file's lock. On Windows, an open file cannot be removed."""
    for path in folder.glob(f"{prefix}*.part"):
        if sys.platform == "win32":
            _remove(path)
            continue
        with suppress(OSError), path.open("rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
