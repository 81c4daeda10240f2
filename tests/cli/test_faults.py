"""No failure leaves a partial file or harms an earlier one."""

import errno
import os
import signal
from pathlib import Path

import pytest

FIT = "fit new.csv --task site --label outcome"
PREDICT = "predict sites.tutelage new.csv"


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def full_disk(_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def no_memory(_):
    raise MemoryError


def control_c(_):
    """A background job inherits SIGINT as ignored, so first restore Python's own handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        signal.raise_signal(signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("line", "fault", "code", "message"),
    [
        (f"{FIT} -o sites.tutelage", full_disk, 1, "sites.tutelage: No space"),
        (f"{PREDICT} -o sources.csv", full_disk, 1, "sources.csv: No space"),
        (f"{PREDICT} -o out.parquet", no_memory, 1, "Out of memory"),
        (f"{PREDICT} -o sources.csv", control_c, 130, "Inter"),
        (f"{PREDICT} -o out.xlsx", lambda _: signal.raise_signal(signal.SIGTERM), 130, "Inter"),
    ],
)
def test_a_fault_while_writing_changes_nothing(run, monkeypatch, line, fault, code, message):
    before = files()
    monkeypatch.setattr(os, "fsync", fault)
    assert f"Error: {message}" in run(line, code).stderr
    assert files() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{FIT} -o ./new.csv", "also an input"),
        (f"{PREDICT} -o link.csv", "also an input"),
        (f"{PREDICT} --labelled sources.csv -o sources.csv", "also an input"),
        (f"{PREDICT} -o sites.tutelage", "also an input"),
        (f"{FIT} -o sources.csv", "Call the model sources.tutelage"),
        (f"{FIT} -o gone/m.tutelage", "cannot be written"),
        (f"{FIT} -o .", "is a folder"),
        (f"{PREDICT} -o out.json", "must end in .csv"),
        ("evaluate new.csv --label outcome --report sources.csv", "must end in .html"),
        ("lesson sites.tutelage new.csv -o a.csv --report gone/a.html", "cannot be written"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(refusal, monkeypatch, line, message):
    os.link("new.csv", "link.csv")
    before = files()
    monkeypatch.setattr("tutelage.io.reading.read_table", lambda *_: pytest.fail("too late"))
    assert message in refusal(line)
    assert files() == before
