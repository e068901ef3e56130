"""Running a learner's code: what it prints is kept, and what it raises is explained in terms of their lines."""

import ast
import io
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np

from .verdict import Finding, Rejected, own_lines, quote

ANOTHER_FILE = "Your launcher runs a kernel from another file. Write the kernel in yours."

_MOST_PRINTED = 2000  # characters; an endless loop may print too


def parse(file: Path) -> ast.Module:
    """The file's syntax tree, or `Rejected`."""
    try:
        tree = ast.parse(file.read_bytes(), str(file))
        compile(tree, str(file), "exec")  # finds what parsing does not, such as a `return` outside a function
    except (SyntaxError, ValueError) as error:
        text, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        if "decode" in str(text) or "null bytes" in str(text):
            raise Rejected(Finding.SYNTAX, f"{file.name} is not UTF-8 text: save it as UTF-8.") from None
        place = f"\n{quote(file, line)}" if line else ""
        raise Rejected(Finding.SYNTAX, f"Python cannot read your file: {text}{place}") from None
    except (RecursionError, MemoryError):
        raise Rejected(Finding.SYNTAX, "Python cannot read your file: an expression in it is too long.") from None
    return tree


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, _MOST_PRINTED - self.tell())])
        return len(text)


@contextmanager
def keeping_output() -> Iterator[None]:
    """What is printed inside is shown only with a rejection, so that a `print` speaks of the failing input alone."""
    printed = _Printed()
    try:
        with redirect_stdout(printed):
            yield
    except Rejected as rejection:
        text = printed.getvalue().rstrip() + " ..." * (printed.tell() >= _MOST_PRINTED)
        if text and rejection.finding != Finding.COMPILE:  # there it is the compiler that prints
            rejection.evidence.append(f"Your code printed:\n{textwrap.indent(text, '  ')}")
        raise


@contextmanager
def running(file: Path) -> Iterator[None]:
    """Whatever the learner's code raises inside leaves as `Rejected`."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Rejected:
        raise
    except (Exception, SystemExit) as error:
        place = own_lines(file, traceback.extract_tb(error.__traceback__))
        headline = f"Your code raised {type(error).__name__}: {str(error)[:1000]}".removesuffix(": ")
        raise Rejected(Finding.CRASH, f"{headline}\n{place}".strip()) from None


def not_for_a_launcher(call: str, file: Path, stack: traceback.StackSummary) -> Rejected:
    return Rejected(
        Finding.RULE,
        f"Your launcher calls PyTorch's {call}. It may allocate tensors and launch kernels: "
        f"the kernels must do the work.\n{own_lines(file, stack)}",
    )
