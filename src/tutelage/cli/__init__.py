"""The command line.

Each command imports the libraries that it needs in its own body, so that `--help` answers at once.
"""

from tutelage.cli.interrupts import interruptible


def main() -> None:
    """Run the `tutelage` command."""
    with interruptible():  # from before the imports, which take most of the start-up
        from tutelage.cli.app import app

        app(prog_name="tutelage")
