"""The command line.

Each command imports the libraries that it needs in its own body, so that `--help` answers at once.
"""

from tutelage.cli.app import app


def main() -> None:
    """Run the `tutelage` command."""
    app(prog_name="tutelage")
