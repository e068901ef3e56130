"""`paper2kernel check`: run the papers' evidence, store it, and say what held."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from paper2kernel import layout, workspace
from paper2kernel.checking import inventory, results, runner, store, summary
from paper2kernel.checking.evidence import promised
from paper2kernel.workspace import WorkspaceError


def check(slugs: Sequence[str], as_json: bool, time_limit: float) -> int:
    """Check the named papers, or all. Returns the exit status. `time_limit` is in seconds, for each check."""
    errors = Console(stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False)
    chosen = _choose(slugs)
    papers, problems = inventory.survey(chosen)
    if not slugs:
        problems |= dict(_orphans())
    for paper in papers:
        store.read(paper.slug)  # refuses results of a newer format before they are overwritten
    with _progress(errors) as progress:
        fresh = runner.run([paper.slug for paper in papers], progress, time_limit)
    try:
        for slug, modules in fresh.items():
            store.write(slug, modules)
    except OSError as error:
        errors.print(f"warning: the results could not be stored, so the site will not show them: {error}")
    try:
        measured = results.measurements(chosen)
    except WorkspaceError as error:
        measured, problems["benchmarks/"] = [], str(error)
    checked = results.gather(papers, fresh, measured)

    failures = summary.failures(checked)
    if as_json:
        report = {"format": 1, "papers": [_as_json(result) for result in checked], "errors": list(problems.values())}
        print(json.dumps(report, indent=1))
        summary.print_failures(errors, failures)
    elif checked:
        summary.print_summary(Console(markup=False, highlight=False, emoji=False), checked)
    for problem in problems.values():
        errors.print(f"error: {problem}")
    return 2 if problems else 1 if failures else 0


def _choose(slugs: Sequence[str]) -> list[str]:
    known = layout.slugs()
    if not known:
        raise WorkspaceError(f"{workspace.root()} holds no papers: start one with `paper2kernel new SLUG`")
    chosen = [slug.rstrip("/").removeprefix("papers/") for slug in slugs]  # as a shell completes it
    for slug in chosen:
        if slug not in known:
            hint = layout.suggestion(slug, known)
            raise WorkspaceError(f"there is no paper {slug!r}{hint}: {workspace.root()} holds {', '.join(known)}")
    return list(dict.fromkeys(chosen)) or known


def _orphans() -> Iterator[tuple[str, str]]:
    """Folders of evidence that belong to no paper, and so would never be checked."""
    known = layout.slugs()
    for part in ("derivations", "tests"):
        for name in layout.subfolders(workspace.root() / part):
            if name in known or name == "engine":
                continue
            if any(promised(file) for file in layout.evidence_files(name) if file.startswith(part)):
                cure = f"write {layout.inventory_file(name)}, or rename the folder{layout.suggestion(name, known)}"
                yield f"{part}/{name}", f"{part}/{name} belongs to no paper: {cure}"


@contextmanager
def _progress(console: Console) -> Iterator[runner.Progress]:
    """A bar on a terminal; elsewhere a line for each tenth of the way."""
    console.print(f"Checking {workspace.root()}", style="dim")
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=None)
        tenths = 0

        def show(done: int, total: int, running: str) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total or None, description=running[:50])
            if bar.disable and total and 10 * done // total > tenths:
                tenths = 10 * done // total
                console.print(f"{done} of {total} checks done")

        yield show


def _as_json(result: results.PaperResult) -> dict[str, object]:
    return {
        "slug": result.slug,
        "title": result.paper.title,
        "claims": [asdict(claim) for claim in result.claims],
        "failures": [asdict(evidence) for evidence in summary.failures([result])],
    }
