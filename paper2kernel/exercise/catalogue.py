"""What an exercise is. Its statement, its start and its wrong answers are all cut from its solution."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from paper2kernel import layout, workspace
from paper2kernel.workspace import WorkspaceError

from .verdict import Finding

Inputs = dict[str, Any]

LONG = 1031
"""A length past any size that a learner is likely to write into an answer."""

_GAP = re.compile(r"^( *)# gap: (.*)\n((?:.*\n)*?) *# end\n", re.MULTILINE)


@dataclass(frozen=True)
class Loop:
    """The answer takes these arguments a block at a time, along these axes. The argument `block` holds its size."""

    axes: Mapping[str, int]
    block: str = "block"


@dataclass(frozen=True)
class Budget:
    """A limit, as a function of the answer's arguments, and what it pays for."""

    limit: Callable[..., int]
    covers: str


@dataclass(frozen=True, kw_only=True)
class Code:
    """An answer that is a function, named like its exercise."""

    inputs: Callable[..., Inputs]
    """The answer's arguments, from `draw(*shape)`, one of each of `lengths`, and the keywords of a variant."""
    lengths: Mapping[str, Sequence[int]]
    """Every combination is tried. A failure is shrunk, so every smaller positive length must be valid too."""
    long: int = 0
    """If set, each length is also tried at this size, and there `draw` gives numbers that are not whole."""
    variants: Sequence[Mapping[str, Any]] = ()
    """Further keywords for `inputs`, each set tried beside its defaults."""
    returns: str
    """The names of the results, separated by spaces."""
    expected: Callable[..., Any]
    """The right results, from the answer's arguments."""
    loop: Loop | None = None


@dataclass(frozen=True, kw_only=True)
class Numpy(Code):
    """With a `loop`, the answer yields its results after every block."""

    kind: ClassVar[str] = "numpy"
    loops_allowed: bool = True
    memory: Budget | None = None
    """How many numbers the answer may hold at once, when every length is 512."""


@dataclass(frozen=True, kw_only=True)
class Kernel(Code):
    """The answer launches Triton kernels, on float32 tensors."""

    kind: ClassVar[str] = "kernel"
    accesses: Budget | None = None
    """How many elements its kernels may load and store in all."""
    tile: Callable[..., int] | None = None
    """How many elements one load may bring, as a function of the answer's arguments."""


class Proof:
    """The answer proves a theorem, named like its exercise, with the solution's statement and hypotheses."""

    kind: ClassVar[str] = "proof"


@dataclass(frozen=True)
class Mistake:
    """The solution with `old` replaced by `new`. The grader must report `finding`, in words that include `says`."""

    story: str
    old: str
    new: str
    finding: Finding = Finding.WRONG
    says: str = ""

    def made_in(self, source: str) -> str:
        if self.old not in source:
            raise WorkspaceError(f"the mistake {self.story!r} replaces {self.old!r}, which its solution does not hold")
        return source.replace(self.old, self.new)


@dataclass(frozen=True)
class Exercise:
    """Its solution is `exercises/solutions/NAME.py`, whose docstring is its title and statement."""

    name: str
    task: Numpy | Kernel | Proof
    hints: Sequence[str]
    mistakes: Sequence[Mistake]
    bug: Mistake | None = None
    """Makes it a hunt for this bug. Otherwise the start lacks the lines between each `# gap: what` and `# end`."""

    @property
    def file(self) -> Path:
        return workspace.root() / "exercises" / "solutions" / f"{self.name}.py"

    @property
    def kind(self) -> str:
        return self.task.kind + ", find the bug" * bool(self.bug)

    @property
    def title(self) -> str:
        return self._docstring().partition("\n")[0].removesuffix(".")

    @property
    def statement(self) -> str:
        """Markdown."""
        return self._docstring().partition("\n")[2].strip()

    @property
    def solution(self) -> str:
        return _GAP.sub(r"\3", self._source())

    @property
    def start(self) -> str:
        return self.bug.made_in(self.solution) if self.bug else _GAP.sub(r"\1# To do: \2\n\1...\n", self._source())

    def _source(self) -> str:
        try:
            return self.file.read_text(encoding="utf-8")
        except OSError as error:
            raise WorkspaceError(
                f"the exercise {self.name} needs its solution, {self.file}: {error.strerror}"
            ) from None

    def _docstring(self) -> str:
        return ast.get_docstring(ast.parse(self._source())) or ""


def without_statement(source: str) -> str:
    """A start or a solution, less the docstring at its top."""
    return source.split('"""', 2)[2].lstrip("\n")


@dataclass(frozen=True)
class Chapter:
    """The exercises that follow one page of the site, given by its path in `docs/`."""

    title: str
    page: str
    exercises: Sequence[Exercise]


def chapters() -> Mapping[str, Chapter]:
    """The workspace's chapters by name, in the order of the learning path."""
    if not (workspace.root() / "exercises" / "path.py").is_file():
        raise WorkspaceError(f"the workspace {workspace.root()} has no exercises/path.py: run this outside it")
    return import_module(f"{workspace.__name__}.exercises.path").CHAPTERS


def exercises() -> dict[str, Exercise]:
    """Every exercise by name, in order."""
    return {exercise.name: exercise for chapter in chapters().values() for exercise in chapter.exercises}


def find(name: str) -> Exercise:
    known = exercises()
    if name not in known:
        hint = layout.suggestion(Path(name).stem, known)
        raise WorkspaceError(f"there is no exercise {name!r}{hint}: `paper2kernel exercise` lists them")
    return known[name]
