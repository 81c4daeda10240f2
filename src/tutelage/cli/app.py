"""The `tutelage` command and its subcommands."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import tutelage
from tutelage.cli.commands.adapt import adapt
from tutelage.cli.commands.demo import demo
from tutelage.cli.commands.evaluate import evaluate
from tutelage.cli.commands.fit import fit
from tutelage.cli.commands.inspect import inspect
from tutelage.cli.commands.lesson import lesson
from tutelage.cli.commands.predict import predict
from tutelage.cli.commands.suggest import suggest
from tutelage.cli.commands.teach import teach
from tutelage.cli.commands.validate import combine, validate
from tutelage.cli.faults import guarded


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """A flag takes no value, so the help shows no type beside it."""
    for parameter in parameters:
        if isinstance(parameter.default, bool) or "--help" in parameter.opts:
            parameter.metavar = ""
    return parameters


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


app = typer.Typer(
    cls=_Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tutelage {tutelage.__version__}")
        raise typer.Exit


@app.callback()
def _tutelage(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn from related groups of data, predict at a new group, and teach what was learned.

    Start with: tutelage demo
    """


for _command in (
    demo,
    evaluate,
    fit,
    predict,
    suggest,
    adapt,
    validate,
    combine,
    inspect,
    lesson,
    teach,
):
    app.command(cls=_Command)(guarded(_command))
