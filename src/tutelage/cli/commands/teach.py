"""`tutelage teach`: a teaching problem from a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tutelage._words import counted
from tutelage.cli import options
from tutelage.cli.outputs import check_outputs, write_page
from tutelage.cli.terminal import say, show_json
from tutelage.io.options import ReadOptions

SPEC_HELP = "A TOML file that gives the learner, its prior, the target and the effort."


@options.reads_tables
def teach(
    spec_file: Annotated[Path, Argument(metavar="SPEC.toml", help=SPEC_HELP, show_default=False)],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help=options.OUTPUT_HELP)
    ] = None,
    seed: options.Seed = 0,
    escape: options.Escape = True,
    report: options.Report = None,
    as_json: options.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Find the cheapest examples that bring a learner, or a class, to a target."""
    from tutelage.cli.teach.run import page_of, pool_path, record, show, solve
    from tutelage.cli.teach.spec import read_spec
    from tutelage.io.writing import is_typed, write_table

    spec = read_spec(spec_file)
    check_outputs([spec_file, pool_path(spec_file, spec)], table=output, report=report)
    solved = solve(spec_file, spec, reading, seed)
    if report:
        page = page_of(solved, spec_file.name)
    if output:
        rows = solved.rows(is_typed(output))
        write_table(rows, output, escape=escape, like=solved.setting.table)
    if report:
        write_page(page, report)
    if as_json:
        show_json({**record(solved), "output": output})
        return
    show(solved)
    if output:
        say(f"Wrote {counted(len(rows), 'row')} to {output}")
    if report:
        say(f"Wrote {report}")
