"""What an answer declares for the compiler: its `@triton.jit` functions and its constants."""

import ast
import inspect
import linecache
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Constexpr:
    """`tl.constexpr`: an annotation, or the wrapper that lets a kernel read a global."""

    value: Any


class Source:
    """A function under `@triton.jit`. Its body is read, and never called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        code = function.__code__
        self.name, self.file, self.signature = function.__name__, code.co_filename, inspect.signature(function)
        self.globals = function.__globals__
        self.enclosed = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        nodes = ast.walk(ast.parse("".join(linecache.getlines(self.file))))
        definitions = (node for node in nodes if isinstance(node, ast.FunctionDef))
        self.tree = next(
            f for f in definitions if code.co_firstlineno in (f.lineno, *(d.lineno for d in f.decorator_list))
        )
        annotated = (parameter for parameter in ast.walk(self.tree.args) if isinstance(parameter, ast.arg))
        self.constants = {p.arg for p in annotated if p.annotation and "constexpr" in ast.unparse(p.annotation)}

    def bind(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        try:
            bound = self.signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        return {name: x.value if isinstance(x, Constexpr) else x for name, x in bound.arguments.items()}
