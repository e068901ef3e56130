"""Which derivation made each theorem and erratum. Making one enrols it, so none depends on a name that keeps it."""

import inspect
from itertools import count
from typing import Any

_DERIVATIONS = "paper2kernel.workspace.derivations."
_ENROLLED = "__declared__"  # among a module's globals, so that importing it afresh starts afresh


def enrol(declared: Any) -> None:
    """If a derivation is being imported, make `declared` its own, under a name that no other there has."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    if frame and (module := frame.f_globals.get("__name__", "")).startswith(_DERIVATIONS):
        enrolled = frame.f_globals.setdefault(_ENROLLED, {})
        stem = declared.name.partition("[")[0]
        names = (f"{stem}[{n}]" if n > 1 else stem for n in count(1))
        name = next(name for name in names if name not in enrolled)
        vars(declared).update(name=name, module=module)
        enrolled[name] = declared


def enrolled_in(module: Any) -> list[Any]:
    return list(vars(module).get(_ENROLLED, {}).values())
