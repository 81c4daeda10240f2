"""Writing a file whole or not at all, and updating one that others may be updating too."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from tutelage._words import notice

if sys.platform != "win32":
    import fcntl

_ACL = "system.posix_acl_access"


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


@contextmanager
def updating(path: Path) -> Iterator[Callable[[], None]]:
    """Keep other updates of this file waiting. The system frees a killed run's lock.

    Some drives have no locks, so call what this yields just before writing: it raises an error if
    the file has been replaced meanwhile.
    """
    from filelock import FileLock, Timeout

    def require_unchanged() -> None:
        if _version(path) != before:
            fault = "another run changed it meanwhile, so nothing was written. Run this again"
            raise OSError(errno.EIO, fault, os.fspath(path))

    target = path.resolve()
    # The lock's file is empty, and whoever may update the target must be able to open it.
    lock = FileLock(target.with_name(f".{target.name}.lock"), mode=0o666)
    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                notice(f"Another run is updating {path}. This one waits for it.")
                held.enter_context(lock.acquire())
        before = _version(path)
        yield require_unchanged


def _version(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_size, found.st_mtime_ns) if found else ()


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
                _copy_access(target, old, descriptor)
            return temporary, descriptor
        os.close(descriptor)  # another run took it for abandoned, just before it was locked


def _copy_access(target: Path, old: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(old.st_mode)
    with suppress(OSError):  # only root may give a file away
        os.fchown(descriptor, old.st_uid, -1)
    try:
        _set_acl(descriptor, None)  # which the folder's default may have given it
        if os.fstat(descriptor).st_gid != old.st_gid:
            os.fchown(descriptor, -1, old.st_gid)
        _set_acl(descriptor, _acl(target))
    except OSError:
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # the group gets what all others do
    with suppress(OSError):  # some file systems have no permissions
        os.fchmod(descriptor, mode)


def _acl(file: Path | int) -> bytes | None:
    """With an access control list, the mode's group bits are its mask, and not the group's own."""
    if sys.platform == "linux":
        with suppress(OSError):  # there is none
            return os.getxattr(file, _ACL)
    return None


def _set_acl(descriptor: int, acl: bytes | None) -> None:
    if sys.platform == "linux" and acl != _acl(descriptor):
        if acl is None:
            os.removexattr(descriptor, _ACL)
        else:
            os.setxattr(descriptor, _ACL, acl)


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
