"""`paper2kernel bench`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace
from paper2kernel.workspace import WorkspaceError


def bench(
    suites: Annotated[list[str] | None, typer.Argument(metavar="[SUITE]...", help="All by default.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="benchmarks/records/ by default.")] = None,
    rounds: Annotated[int, typer.Option(min=1, help="How often each contestant is timed.")] = 7,
    list_suites: Annotated[bool, typer.Option("--list", help="Name the suites, and measure nothing.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm", help="Note in each fresh record that it is. No GPU.")] = False,
) -> None:
    """Measure the kernels beside their peers on a GPU, and write a new record for each suite."""
    from paper2kernel.bench import records

    known = sorted(path.stem for path in (workspace.root() / "benchmarks" / "suites").glob("[!._]*.py"))
    if list_suites:
        print(*known, sep="\n")
        return
    for name in suites or []:
        if name not in known:
            raise WorkspaceError(f"there is no suite {name!r} in benchmarks/suites/; choose from {', '.join(known)}")
    if confirm:
        if workspace.is_installed():
            raise WorkspaceError("--confirm writes to records: run it in a clone, or in a copy made by `init`")
        found = records.confirm(suites or known)
        for name, (state, reason) in found.items():
            print(f"{name}: {state}", f"({reason})" if reason else "")
        raise typer.Exit(int(any(state == "stale" for state, _ in found.values())))
    _require_gpu()
    out = _writable(out or (Path("records") if workspace.is_installed() else records.folder()))

    from rich.console import Console

    from paper2kernel.bench.case import WrongResult
    from paper2kernel.bench.run import rehearse, run_suite

    console, wrong = Console(), False
    with console.status("Rehearsing"):
        rehearsals = rehearse(list(dict.fromkeys(suites or known)))
    for name in suites or known:
        console.print(name, style="bold")
        try:
            record = run_suite(name, rounds, console, rehearsals[name])
            print(f"Wrote {records.write(record, out)}" if record.rows else "Not run: it has no case for this GPU.")
        except WrongResult as error:
            wrong = True
            typer.echo(f"error: no record for {name}: {error}", err=True)
    raise typer.Exit(int(wrong))


def _require_gpu() -> None:
    import torch

    if not torch.cuda.is_available():
        raise WorkspaceError(
            "bench needs a GPU, and PyTorch finds none. Nothing was measured or written. "
            "`paper2kernel check` runs the same kernels without one, and `paper2kernel site` plots the stored records."
        )


def _writable(out: Path) -> Path:
    """Find out now, and not after minutes of measuring."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WorkspaceError(f"records cannot be written to {out}: {error.strerror}; name another with --out") from None
    if not os.access(out, os.W_OK):
        raise WorkspaceError(f"records cannot be written to {out}: permission denied; name another with --out")
    return out
