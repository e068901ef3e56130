"""`paper2kernel simulate`: run a script that was written for a GPU, and report its kernels' faults."""

import importlib.util
import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace

SETTINGS = {"allow_interspersed_args": False}  # what follows the script is the script's


def simulate(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", exists=True, dir_okay=False, help="A Python file.")],
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[ARG]...", help="Passed to it.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="ELEMENTS", help="That one launch may move. [default: 2147483648]")
    ] = None,
) -> None:
    """Run an unmodified GPU script on the CPU, and report faults."""
    if importlib.util.find_spec("triton") is None:
        raise workspace.WorkspaceError("simulate needs triton, which is not installed (it exists for Linux only)")

    from paper2kernel.simulator import OutOfBounds, Unsupported
    from paper2kernel.simulator.gpu.session import LIMIT, simulated_gpu

    sys.argv = [str(script), *(arguments or [])]
    sys.path.insert(0, str(script.resolve().parent))  # as `python SCRIPT` does
    status = 0
    with simulated_gpu(limit or LIMIT) as findings:
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as leaving:
            status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
            if not isinstance(leaving.code, int | None):
                print(leaving.code, file=sys.stderr)
        except OutOfBounds as error:  # it is among the findings
            status = _stopped(error, "")
        except Unsupported as error:
            status = _stopped(error, f"error: {error}\n", 2)
        except Exception as error:
            status = _stopped(error, "".join(traceback.format_exception_only(error)))
    sys.stdout.flush()
    print(findings, file=sys.stderr)
    raise typer.Exit(1 if findings.faults else status)


def _stopped(error: Exception, words: str, status: int = 1) -> int:
    """Show where the script stopped, without the frames of the simulator and of what started it."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("paper2kernel.simulator", "paper2kernel.cli", "runpy"))
    ]
    sys.stdout.flush()
    stack = "".join(traceback.StackSummary.extract(iter(frames)).format())
    cause = "".join(traceback.format_exception_only(error.__cause__)) if error.__cause__ else ""
    print(f"The script stopped here:\n{stack}{words}{cause}", end="", file=sys.stderr)
    return status
