"""The `paper2kernel` command, a module for each subcommand.

Each imports what it needs when it runs, so that `--help` is quick.
"""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace
from paper2kernel.layout import signals

from . import bench, check, exercise, init, new, runtime, simulate, site, trace, upgrade

app = typer.Typer(
    help="Carry a paper from its equations to a fast GPU kernel, with every link checked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (check.check, site.site, runtime.runtime, bench.bench, trace.trace, new.new, init.init, upgrade.upgrade):
    app.command()(command)
app.command(context_settings=simulate.SETTINGS)(simulate.simulate)
app.add_typer(exercise.app, name="exercise")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"paper2kernel {version('paper2kernel')}")
        raise typer.Exit


@app.callback()
def _choose_workspace(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    if context.invoked_subcommand not in ("init", "upgrade", "simulate"):  # these work beside a workspace of any age
        workspace.activate(workspace.find(Path.cwd()) or workspace.BUNDLED)


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # titles and formulas, where the locale lacks their symbols
    signals.exit_when_terminated()
    try:
        app(prog_name="paper2kernel")
    except workspace.WorkspaceError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
