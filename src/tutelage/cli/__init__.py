"""The command line.

Each command imports the libraries that it needs in its own body, so that `--help` answers at once.
This module loads before anything else, so that an early Ctrl-C also ends with one line.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130


def main() -> None:
    """Run the `tutelage` command."""
    with interruptible():  # from before the imports, which take most of the start-up
        from tutelage.cli.app import app

        app(prog_name="tutelage")


@contextmanager
def interruptible() -> Iterator[None]:
    """Within the block, SIGINT and SIGTERM unwind the stack and exit with code 130."""
    received = []

    def interrupt(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    # A shell has its background jobs ignore Ctrl-C, and that is kept.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    except (KeyboardInterrupt, Exception) as error:
        # A compiled library that is interrupted as it loads raises an ImportError instead.
        if not received and not isinstance(error, KeyboardInterrupt):
            raise
        with suppress(OSError):
            print("Error: Interrupted. No file is left half written.", file=sys.stderr)
        raise SystemExit(INTERRUPTED) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
