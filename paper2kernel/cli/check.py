"""`paper2kernel check`."""

from typing import Annotated

import typer


def check(
    slugs: Annotated[list[str] | None, typer.Argument(metavar="SLUG", help="The papers; all by default.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, max=10**6, help="How long one theorem or test may take.")
    ] = 300,
) -> None:
    """Check papers' proofs, properties and kernels.

    Exit status: 0 if all held, 1 if a check failed, 2 for wrong usage or a bad workspace.
    """
    from paper2kernel.checking.check import check

    raise typer.Exit(check(slugs or [], as_json, time_limit))
