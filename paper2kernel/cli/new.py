"""`paper2kernel new`."""

from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace


def new(slug: Annotated[str, typer.Argument(metavar="SLUG", help="A name such as layer_norm.")]) -> None:
    """Add a small paper that passes, to edit into yours."""
    from paper2kernel.layout.scaffold import new_paper

    if workspace.find(Path.cwd()) is None or workspace.is_installed():
        raise workspace.WorkspaceError("this folder is in no workspace of yours: make one with `paper2kernel init DIR`")
    print(f"Wrote, in {workspace.root()}:", *new_paper(slug), sep="\n  ")
    print(f"Check it with: paper2kernel check {slug}")
