import os
import stat
import subprocess
import sys

import pytest

from tutelage._files import replacing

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
