"""`paper2kernel init`."""

from pathlib import Path
from typing import Annotated

import typer


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the copy.")]) -> None:
    """Copy the bundled workspace to a folder of your own."""
    from paper2kernel.layout.scaffold import copy_workspace

    copy_workspace(folder)
    print(f"Copied the workspace to {folder.resolve()}. Commands that you run in that folder use the copy.")
