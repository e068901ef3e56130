"""A kernel on its way to being plain Python: a line for each operation on numpy arrays.

Like Triton's compiler, it computes nothing twice and drops what nothing uses. Both change which loads are counted.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from paper2kernel.simulator import Location

from ..verdict import Finding, Rejected

_VARIABLE = re.compile(r"\bv\d+")
_current: ContextVar["Program"] = ContextVar("the program being written")


class CompileError(Exception):
    """Triton would refuse the kernel. `lines` leads from the kernel's own line to the helper's."""

    def __init__(self, message: str, where: Location | None) -> None:
        super().__init__(message)
        self.lines: list[int] = []
        while where:
            self.lines.insert(0, where.line)
            where = where.caller


def lacking(what: str) -> Rejected:
    """For what Triton or PyTorch may well have, and the stand-ins do not. That is no fault of the answer."""
    cure = "Do without it, or check this answer where Triton is installed."
    return Rejected(Finding.NOT_RUN, f"Without Triton, the grader cannot run {what}. {cure}")


def current() -> "Program":
    if (program := _current.get(None)) is None:
        raise RuntimeError("a function of `tl` cannot be called outside of the scope of a kernel")
    return program


class Program:
    """Its variables are v0, v1 and so on, its constants c0, c1, and `memory` is the launch's."""

    def __init__(self) -> None:
        self.where: Location | None = None
        self._lines: list[tuple[int, str, str]] = []  # depth; the variable set, if that is the only effect; text
        self._depth = 1
        self._numbers = count()
        self._constants: dict[tuple[type, Any], tuple[str, Any]] = {}
        self._computed: dict[str, str] = {}
        self._loaded: dict[str, str] = {}

    @contextmanager
    def writing(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, value: Any) -> str:
        key = type(value), value if callable(value) else repr(value)  # 0.0 is not -0.0
        return self._constants.setdefault(key, (f"c{len(self._constants)}", value))[0]

    def compute(self, expression: str) -> str:
        """The variable that holds an expression with no effects."""
        if expression not in self._computed:
            self._computed[expression] = self.assign(self.variable(), expression)
        return self._computed[expression]

    def load(self, operands: str, volatile: bool) -> str:
        expression = f"memory.load({self.constant(self.where)}, {operands})"
        if volatile:
            self.do(f"{(variable := self.variable())} = {expression}")
            return variable
        if operands not in self._loaded:
            self._loaded[operands] = self.assign(self.variable(), expression)
        return self._loaded[operands]

    def assign(self, variable: str, expression: str) -> str:
        self._lines.append((self._depth, variable, f"{variable} = {expression}"))
        return variable

    def do(self, statement: str) -> None:
        """Add a line that is kept in any case, and after which memory may have changed."""
        self._lines.append((self._depth, "", statement))
        self._loaded = {}

    @contextmanager
    def inside(self, heading: str) -> Iterator[None]:
        """The body of a loop, a branch or a function."""
        outside = dict(self._computed)
        self.do(f"{heading}:")
        self._depth += 1
        self.do("pass")
        yield
        self._depth -= 1
        self._computed, self._loaded = outside, {}

    def mark(self) -> tuple[int, int]:
        return len(self._lines), self._depth

    def assign_at(self, mark: tuple[int, int], variable: str, expression: str) -> None:
        self._lines.insert(mark[0], (mark[1], variable, f"{variable} = {expression}"))

    def function(self, parameters: list[str]) -> Callable[..., None]:
        """What runs one program of a launch, given `memory` and the parameters."""
        reads: dict[str, list[str]] = defaultdict(list)
        for _, variable, text in self._lines:
            reads[variable] += _VARIABLE.findall(text)
        needed, pending = set(), [""]
        while pending:
            needed.add(variable := pending.pop())
            pending += reads.pop(variable, [])
        body = ["    " * depth + text for depth, variable, text in self._lines if variable in needed]
        namespace = dict(self._constants.values())
        exec("\n".join([f"def program({', '.join(['memory', *parameters])}):", "    pass", *body]), namespace)
        return namespace["program"]
