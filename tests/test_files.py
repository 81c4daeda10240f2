import errno
import os
import stat
import struct
import subprocess
import sys

import pytest

from tutelage._files import replacing, updating

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and signals")

KILLED_WHILE_WRITING = """
import os, signal, sys
from tutelage._files import replacing
with replacing(sys.argv[1]) as stream:
    stream.write(b"private")
    stream.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def usual_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


def modes(folder):
    return [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_the_new_file_has_the_mode_of_the_old_from_its_first_byte(tmp_path, mode):
    (tmp_path / "a").touch()
    (tmp_path / "a").chmod(mode)
    with replacing(tmp_path / "a"):
        assert modes(tmp_path) == [mode, mode]
    assert modes(tmp_path) == [mode]


def test_a_first_file_has_the_usual_mode(tmp_path):
    with replacing(tmp_path / "a"):
        pass
    assert modes(tmp_path) == [0o644]


def test_the_next_write_removes_what_a_killed_run_left(tmp_path):
    target = tmp_path / ("[a]*" + "b" * 240)
    subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, target], check=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"private"]
    with replacing(target) as stream:
        stream.write(b"whole")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: b"whole"}


def test_a_write_in_progress_is_not_taken_for_abandoned(tmp_path):
    with replacing(tmp_path / "a") as slow:
        slow.write(b"slow")
        with replacing(tmp_path / "a") as quick:
            quick.write(b"quick")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"slow"]


def give_acl(path, kind):
    """The owner and user 4321 may read and write; the file's group and others may not."""
    entries = [(0x01, 6, -1), (0x02, 6, 4321), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", acl)
    except (AttributeError, OSError):
        pytest.skip("needs access control lists")
    return acl


def test_an_access_control_list_is_kept(tmp_path):
    (tmp_path / "a").touch()
    acl = give_acl(tmp_path / "a", "access")
    with replacing(tmp_path / "a"):
        pass
    assert os.getxattr(tmp_path / "a", "system.posix_acl_access") == acl


def test_a_file_with_no_such_list_does_not_gain_its_folders(tmp_path):
    (tmp_path / "a").touch()
    give_acl(tmp_path, "default")
    with replacing(tmp_path / "a"):
        pass
    assert "system.posix_acl_access" not in os.listxattr(tmp_path / "a")


def test_any_user_can_take_the_lock_of_an_update(tmp_path):
    with updating(tmp_path / "a"):
        assert modes(tmp_path) == [0o666]


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_with_no_locks_an_update_goes_ahead_but_loses_no_other(tmp_path, monkeypatch, code):
    def no_locks(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", no_locks)
    with updating(tmp_path / "a") as require_unchanged:
        require_unchanged()
        with replacing(tmp_path / "a"):
            pass
        with pytest.raises(OSError, match="another run changed it"):
            require_unchanged()
