"""All that follows from the declarations in `Options`: reading a call's arguments, and passing them to an operator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin, get_type_hints

from torch import Tensor

from ..impl.attention.options import BATCHED, DIFFERENTIABLE, Call, Options

_TYPES = get_type_hints(Options)
_NOTES = {
    name: getattr(hint, "__metadata__", ()) for name, hint in get_type_hints(Options, include_extras=True).items()
}
_READERS: list[tuple[str, Callable[..., Any], list[str]]] = [
    (name, notes[0], list(inspect.signature(notes[0]).parameters)[1:]) for name, notes in _NOTES.items() if notes
]
_ARGUMENTS = {parameter for _, _, parameters in _READERS for parameter in parameters}

WITH_GRADIENTS = [name for name, notes in _NOTES.items() if DIFFERENTIABLE in notes]
PER_SEQUENCE = [name for name, notes in _NOTES.items() if BATCHED in notes]


def read(call: Call, arguments: Mapping[str, Any]) -> Options:
    """The options that a public function's arguments ask for, checked."""
    for name in arguments:
        if name not in _ARGUMENTS:
            raise TypeError(f"no option of attention reads the argument {name}")
    values = {}
    for name, reader, parameters in _READERS:
        if parameters[0] in arguments:
            values[name] = reader(call, **{key: arguments[key] for key in parameters if key in arguments})
    return Options(**values)


def _schema_type(hint: Any) -> str:
    if type(None) in (members := get_args(hint)):
        return f"{_schema_type(members[0])}?"
    kinds = {Tensor: "Tensor", float: "float", int: "SymInt", bool: "bool", Literal: "str", tuple: "SymInt[]"}
    return kinds[get_origin(hint) or hint]


SCHEMA = ", ".join(f"{_schema_type(hint)} {name}" for name, hint in _TYPES.items())
"""The options as an operator's last parameters."""


def gathered(flat: Sequence[Any]) -> Options:
    """The options from those parameters. The dispatcher turns tuples into lists."""
    return Options._make([tuple(value) if type(value) is list else value for value in flat])
