"""A reader that closes its pipe costs no result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("fit new.csv --label outcome -o", "m.tutelage"),  # notes that there is no --task
        ("inspect sites.tutelage new.csv --report", "a.html"),
    ],
)
def test_files_are_written_though_nothing_reads_the_output(run, line, output):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "tutelage", *line.split(), output]
    code = subprocess.call(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert code == 0
    assert Path(output).stat().st_size > 0
