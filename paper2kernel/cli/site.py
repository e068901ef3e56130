"""`paper2kernel site`."""

from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace


def site(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write it; site/ by default.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve it, and rebuild it on every edit.")] = False,
) -> None:
    """Build the site, with the badges of the last check."""
    if serve and out:
        raise typer.BadParameter("--serve writes no folder: give --out or --serve, not both")
    from paper2kernel.site import build
    from paper2kernel.site.page import SiteError

    try:
        if serve:
            build.serve()
        else:
            home = build.build(out or (workspace.find(Path.cwd()) or Path.cwd()) / "site")
            print(f"The site is built. Open {home.as_uri()}")
    except SiteError as error:
        raise workspace.WorkspaceError(str(error)) from error
