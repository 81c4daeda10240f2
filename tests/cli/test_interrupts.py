import subprocess
import sys

import pytest

# Sends the signal while a module loads, and perhaps hides it as a compiled library would.
SIGNAL_AT_IMPORT = """
import runpy, signal, sys
module, number, hidden = sys.argv[1:]
class Finder:
    def find_spec(self, name, *_):
        if name == module:
            try:
                signal.raise_signal(getattr(signal, number))
            except KeyboardInterrupt:
                if hidden:
                    raise ImportError("could not load") from None
                raise
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
sys.argv = "tutelage fit a.csv --label y -o a.tutelage".split()
runpy.run_module("tutelage", run_name="__main__")
"""


@pytest.mark.parametrize(
    "case", [("typer", "SIGINT", ""), ("rich", "SIGTERM", ""), ("pandas", "SIGINT", "hidden")]
)
def test_an_interrupt_during_start_up_gives_one_line(case):
    command = [sys.executable, "-c", SIGNAL_AT_IMPORT, *case]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stderr == "Error: Interrupted. No file is left half written.\n"
    assert done.returncode == 130
