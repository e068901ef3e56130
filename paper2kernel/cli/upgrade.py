"""`paper2kernel upgrade`."""

from pathlib import Path
from typing import Annotated

import typer

from paper2kernel import workspace


def upgrade(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would change, and change nothing.")] = False,
) -> None:
    """Bring a copy made by `init` up to this release. Your papers, answers and edits stay as they are."""
    from paper2kernel.layout.upgrade import carry_out, make_plan

    root = workspace.find(Path.cwd())
    if root is None or root == workspace.BUNDLED == Path(workspace.__file__).resolve().parent:
        raise workspace.WorkspaceError("this folder is in no workspace of yours: run this in a copy made by `init`")
    plan = make_plan(root)
    changes = {"add": plan.added, "replace": plan.replaced, "remove": plan.removed}
    counts = f"{len(plan.added)} added, {len(plan.replaced)} replaced, {len(plan.removed)} removed"
    if dry_run:
        for verb, files in changes.items():
            _list(f"Would {verb}:", files)
    else:
        carry_out(plan)
    _list("You edited these, and ours are as they were:", plan.edited)
    _list(
        "You edited these, and ours have changed too. Yours are kept, but may not fit the rest. "
        f"Compare each with ours in {workspace.BUNDLED}:",
        plan.behind,
    )
    _list("This release has dropped these. They are kept, since you edited them or your files use them:", plan.retired)
    _list("These new papers of ours are left out, since you have papers of the same names:", plan.taken)
    if plan.deleted:
        print(f"Left out, since you deleted them or their folders: {len(plan.deleted)} of our files.\n")
    if not any(changes.values()):
        print(f"{root} is up to date.")
    elif dry_run:
        print(f"Nothing was changed. Files would be: {counts}.")
    else:
        print(f"Upgraded {root}. Files: {counts}. Next: paper2kernel check")


def _list(heading: str, items: list[str]) -> None:
    if items:
        print(heading, *items, sep="\n  ", end="\n\n")
