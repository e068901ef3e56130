"""Reads Triton's IR (TTIR) from its text, because the Python bindings expose too few attributes to walk it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import Location, Unsupported

Array = Any
"""A value of the IR: a numpy array or scalar. An axis along which it is constant may have length 1."""

DTYPES: dict[str, np.dtype] = {
    "i1": np.dtype(bool),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
}
_ML_DTYPES = {"bf16": "bfloat16", "f8E5M2": "float8_e5m2", "f8E4M3FN": "float8_e4m3fn"}

_VALUE = re.compile(r"%[\w.$#-]+")
_TYPE = re.compile(r"(?:tensor<((?:\d+x)*)|(?<![\w.]))(!tt\.ptr<)?(i\d+|b?f\d\w*)\b")
_OPERATION = re.compile(r'(?:(%[^=]+) = )?"?([\w.]+)"?(.*)')
LOCATION = re.compile(r' loc\((?:[^()"]|"[^"]*"|\((?:[^()"]|"[^"]*"|\([^()]*\))*\))*\)')
_HINT = re.compile(r"(?:, )?tt\.(divisibility|contiguity|constancy) = dense<\[?([\d, ]+)\]?> : tensor<(\d+)xi32>")
_TRITON_LIBRARY = re.compile(r"[/\\]triton[/\\]language[/\\]")


class Type(NamedTuple):
    """A scalar or tensor of `element`s, or of pointers to them. Integers carry no sign: operations do."""

    shape: tuple[int, ...]
    element: str
    is_pointer: bool

    @property
    def dtype(self) -> np.dtype:
        """The numpy type of an element."""
        if self.element in DTYPES:
            return DTYPES[self.element]
        if self.element not in _ML_DTYPES:
            raise Unsupported(f"the simulator does not know the type {self.element}")
        import ml_dtypes  # a browser has none

        return np.dtype(getattr(ml_dtypes, _ML_DTYPES[self.element]))

    @property
    def is_float(self) -> bool:
        """Whether the elements are floats."""
        return not self.element.startswith("i")


@dataclass
class Block:
    """Operations that run in order; the last one says where to go next."""

    label: str = ""
    parameters: list[str] = field(default_factory=list)
    operations: list["Operation"] = field(default_factory=list)


@dataclass
class Operation:
    """`results = name text`, followed by regions of blocks."""

    name: str
    results: list[str]
    text: str
    location: Location | None
    regions: list[list[Block]] = field(default_factory=list)
    hints: dict[str, list[int]] = field(default_factory=dict)
    """What the kernel claims of the result, with a number for each axis. See `hints.py`."""

    @cached_property
    def operands(self) -> list[str]:
        """Every value named in the text."""
        return values_in(self.text)

    @cached_property
    def types(self) -> list[Type]:
        """The types in the closing signature: those of operands first, then those of results."""
        return types_in(self.text.rpartition(" : ")[2])

    def walk(self) -> Iterator["Operation"]:
        """This operation and all those inside it."""
        yield self
        for block in (block for region in self.regions for block in region):
            for operation in block.operations:
                yield from operation.walk()

    def attribute(self, name: str, default: str = "") -> str:
        """The value in `name = value`."""
        match = re.search(rf'\b{name} = "?([\w-]+)', self.text)
        return match[1] if match else default


def values_in(text: str) -> list[str]:
    """The names of the values that `text` mentions."""
    return _VALUE.findall(re.sub(r'"[^"]*"', "", text))


def types_in(text: str) -> list[Type]:
    """The types that `text` mentions."""
    return [
        Type(tuple(int(size) for size in shape.split("x")[:-1]), element, bool(pointer))
        for shape, pointer, element in _TYPE.findall(_VALUE.sub("", text))
    ]


def parse(text: str) -> list[Operation]:
    """The functions of a module. The kernel is the one whose text starts with `public`."""
    locate = _locator(text)
    top = Operation("", [], "", None, [[Block()]])
    open_operations = [top]
    for raw in text.splitlines():
        if not raw or raw.startswith("#"):
            continue
        line, hints = _without_hints(LOCATION.sub("", raw).partition("  //")[0].strip())
        location = locate(raw.rpartition(" loc(")[2])
        parent = open_operations[-1]
        region = parent.regions[-1]
        if line.startswith("^"):
            if not region[-1].operations:
                region.pop()
            region.append(Block(re.split(r"[(:]", line)[0], values_in(line)))
        elif line.startswith("}") and line.endswith("{"):
            parent.regions.append([Block()])
        elif line.startswith("}"):
            parent.text += line.removeprefix("})") if line.startswith("})") else ""
            parent.location, parent.hints = location, hints
            open_operations.pop()
        elif match := _OPERATION.fullmatch(line):
            operation = Operation(match[2], list(_results(match[1] or "")), match[3].strip(), location, hints=hints)
            region[-1].operations.append(operation)
            if line.endswith("{"):
                operation.regions.append([Block()])
                open_operations.append(operation)
        else:
            raise Unsupported(f"the simulator cannot read this line of Triton's IR: {line}")
    (module,) = top.regions[0][0].operations
    return module.regions[0][0].operations


def _without_hints(line: str) -> tuple[str, dict[str, list[int]]]:
    hints = {
        name: ([int(number) for number in numbers.split(",")] * int(rank))[: int(rank)]  # equal ones are printed once
        for name, numbers, rank in _HINT.findall(line)
    }
    return (_HINT.sub("", line).replace(" {}", "") if hints else line), hints


def _results(text: str) -> Iterator[str]:
    for name, count in re.findall(r"(%[\w.$-]+)(?::(\d+))?", text):
        yield from [f"{name}#{i}" for i in range(int(count))] if count else [name]


def _locator(text: str) -> Callable[[str], Location | None]:
    """Reads a module's locations. Each is a chain of calls, from which Triton's own library is left out."""
    aliases = dict(re.findall(r"^(#loc\d*) = (.*)$", text, re.MULTILINE))

    @cache
    def frames(text: str) -> list[tuple[str, int]]:
        parts = re.findall(r'"([^"]*)":(\d+):|(#loc\d*)', text)
        found = [
            frame for file, line, alias in parts for frame in (frames(aliases[alias]) if alias else [(file, int(line))])
        ]
        return [(file, line) for file, line in found if not _TRITON_LIBRARY.search(file)]

    def locate(text: str) -> Location | None:
        location = None
        for file, line in reversed(frames(text)):
            location = Location(file, line, location)
        return location

    return locate
