"""`paper2kernel exercise`."""

import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paper2kernel.exercise.answers import Answers
from paper2kernel.exercise.verdict import Finding
from paper2kernel.workspace import WorkspaceError

if TYPE_CHECKING:
    from paper2kernel.exercise.catalogue import Exercise

app = typer.Typer(rich_markup_mode=None)

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the answer that you saved last.")]


@app.callback(invoke_without_command=True)
def exercise(context: typer.Context) -> None:
    """List the exercises and your progress; start, check or get help with one."""
    if context.invoked_subcommand is None:
        list_exercises()


@app.command("list")
def list_exercises() -> None:
    """List the exercises in order, with your progress."""
    from paper2kernel.exercise.catalogue import chapters, exercises

    answers, names = Answers(Path.cwd()), list(exercises())
    width = max(map(len, names))
    for chapter in chapters().values():
        typer.secho(chapter.title, bold=True)
        for exercise in chapter.exercises:
            status, entry = answers.status(exercise.name), answers.entry(exercise.name)
            hints = entry.get("hints", 0)
            notes = [status, hints and f"{hints} hint{'s' * (hints > 1)}", entry.get("saw_solution") and "saw solution"]
            mark = {"passed": "x", "": " "}.get(status, "-")
            line = f"  [{mark}] {exercise.name:{width}}  {exercise.kind:21} {', '.join(filter(None, notes))}"
            typer.secho(line.rstrip(), fg={"x": "green", "-": "yellow"}.get(mark))
    print(f"\nPassed {sum(answers.status(name) == 'passed' for name in names)} of {len(names)}.", _advice(answers))


@app.command()
def start(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, the next on the path.")] = None,
) -> None:
    """Copy an exercise's starting point to answers/NAME.py. An existing file is never overwritten."""
    from paper2kernel.exercise.catalogue import exercises, find

    answers = Answers(Path.cwd())
    name = name or next((name for name in exercises() if not answers.status(name)), None)
    if name is None:
        print("You have started every exercise.", _advice(answers))
        return
    exercise, file = find(name), _shown(answers.file(name))
    created = answers.create(name, exercise.start)
    typer.secho(exercise.title, bold=True)
    print(f"\n{exercise.statement}\n")
    print(f"Wrote {file}." if created else f"{file} exists, and is left as it is. To begin afresh, rename it first.")
    print(f"Edit it, then run: paper2kernel exercise check {name}")


@app.command()
def check(name: Name = None) -> None:
    """Grade your answer, on the CPU.

    Exit status: 0 if it passes, 1 if it does not, 2 if it could not be graded.
    """
    from paper2kernel.exercise.child import grade_in_child

    answers = Answers(Path.cwd())
    name = _chosen(name, answers).name
    if not answers.file(name).exists():
        raise WorkspaceError(f"{_shown(answers.file(name))} does not exist: run `paper2kernel exercise start {name}`")
    digest = answers.digest(name)
    verdict = grade_in_child(name, answers.file(name))
    passed = verdict.finding == Finding.PASSED
    typer.secho(f"{_shown(answers.file(name))}: {verdict.finding}", fg="green" if passed else "red", bold=True)
    print(f"\n{verdict.report}\n")
    if passed:
        answers.record(name, passed=digest)
        print(_advice(answers, after=name))
    elif verdict.finding == Finding.NOT_RUN:
        raise typer.Exit(2)
    else:
        print(f"For a hint: paper2kernel exercise hint {name}")
        raise typer.Exit(1)


@app.command()
def hint(name: Name = None) -> None:
    """Show one more hint than last time."""
    answers = Answers(Path.cwd())
    exercise = _chosen(name, answers)
    count = min(answers.entry(exercise.name).get("hints", 0) + 1, len(exercise.hints))
    for number, text in enumerate(exercise.hints[:count], 1):
        typer.secho(f"Hint {number} of {len(exercise.hints)} for {exercise.name}", bold=True)
        print(textwrap.fill(text, 100), end="\n\n")
    if count == len(exercise.hints):
        print(f"That was the last. For the solution: paper2kernel exercise solution {exercise.name}")
    answers.record(exercise.name, hints=count)


@app.command()
def solution(name: Name = None) -> None:
    """Print our solution. Your file is left as it is."""
    from paper2kernel.exercise.catalogue import without_statement

    answers = Answers(Path.cwd())
    exercise = _chosen(name, answers)
    if exercise.bug:
        print(textwrap.fill(f"The bug: {exercise.bug.story}", 100, initial_indent="# ", subsequent_indent="# "))
    print(without_statement(exercise.solution), end="")
    answers.record(exercise.name, saw_solution=True)


def _chosen(name: str | None, answers: Answers) -> "Exercise":
    from paper2kernel.exercise.catalogue import exercises, find

    name = name or answers.latest(exercises())
    if name is None:
        raise WorkspaceError("no exercise is started here: name one, or run `paper2kernel exercise start`")
    return find(name)


def _advice(answers: Answers, after: str | None = None) -> str:
    from paper2kernel.exercise.catalogue import exercises

    names = list(exercises())
    place = names.index(after) if after else 0
    for name in names[place:] + names[:place]:
        if (status := answers.status(name)) != "passed":
            return f"Next: paper2kernel exercise {'check' if status else 'start'} {name}"
    return "You have passed them all."


def _shown(path: Path) -> str:
    return os.path.relpath(path)
