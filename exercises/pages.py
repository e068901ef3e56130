"""The site's lists of exercises, for `@@ call`."""

import posixpath
import textwrap

from paper2kernel.exercise.catalogue import Exercise, without_statement

from .path import CHAPTERS

_KINDS = {"numpy": "Write the numpy", "kernel": "Write the kernel", "proof": "Finish the proof"}


_ELSEWHERE = (
    '<p class="p2k-elsewhere">Solve these on <a href="index.html#on-the-command-line">the command line</a>. '
    "An editor in the page needs JavaScript, and a copy of the site that was built with its runtime.</p>"
)
_SAVING = "<div data-answers></div>"


def _kind(exercise: Exercise) -> str:
    return f"Find the bug ({exercise.task.kind})" if exercise.bug else _KINDS[exercise.task.kind]


def _link(exercise: Exercise, page: str) -> str:
    return f"[{exercise.title}]({page}#{exercise.name})"


def _folded(style: str, title: str, *paragraphs: str, is_open: bool = False) -> str:
    return f'???{"+" if is_open else ""} {style} "{title}"\n\n' + textwrap.indent("\n\n".join(paragraphs), "    ")


def _code(source: str) -> str:
    return f"```python\n{without_statement(source)}```"


def overview() -> str:
    """Every exercise, for docs/exercises/index.md."""
    rows = ["| Chapter | Exercise | Kind |", "|---|---|---|"]
    for name, part in CHAPTERS.items():
        for exercise in part.exercises:
            heading = f"**{part.title}**" if exercise is part.exercises[0] else ""
            link = _link(exercise, f"{name}.md") + f'{{ data-progress="{exercise.name}" }}'
            rows.append(f"| {heading} | {link} | {_kind(exercise)} |")
    return "\n".join(rows)


def saving() -> list[str]:
    """The place of the button that saves all answers, and what is said where there can be none."""
    return [_ELSEWHERE, _SAVING]


def links(name: str) -> str:
    """A chapter's exercises, for the end of its page or of another in that folder."""
    page = posixpath.relpath(f"exercises/{name}.md", posixpath.dirname(CHAPTERS[name].page))
    return "\n".join(f"- {_kind(exercise)}: {_link(exercise, page)}" for exercise in CHAPTERS[name].exercises)


def _help(exercise: Exercise) -> list[str]:
    hints = [_folded("tip p2k-hint", f"Hint {number}", hint) for number, hint in enumerate(exercise.hints, 1)]
    bug = [f"The bug: {exercise.bug.story}"] if exercise.bug else []
    mistakes = ["Mistakes that the grader catches:", "\n".join(f"- {mistake.story}" for mistake in exercise.mistakes)]
    return [*hints, _folded("success p2k-solution", "Solution", *bug, _code(exercise.solution), *mistakes)]


def chapter(name: str) -> list[str]:
    """The body of docs/exercises/NAME.md."""
    part = CHAPTERS[name]
    text = [f"These follow [the chapter](../{part.page}). See also [how to work on them](index.md).", _ELSEWHERE]
    for exercise in part.exercises:
        text += [
            f"## {exercise.title} {{ #{exercise.name} }}",
            f"**{_kind(exercise)}.** On the command line: `paper2kernel exercise start {exercise.name}`",
            exercise.statement,
            f'<div data-exercise="{exercise.name}" markdown>',
            _folded("note p2k-start", "Starting point", _code(exercise.start), is_open=bool(exercise.bug)),
            _folded("tip", "Hints, then the solution", *_help(exercise)),
            "</div>",
        ]
    return [*text, _SAVING]
