"""Ending on Ctrl-C or `kill` with one line, after temporary files are removed.

This module loads before anything else, so it imports only what is quick to load.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

INTERRUPTED = 130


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
