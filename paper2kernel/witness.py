"""How the pytest plugin learns what `verify` found. It is apart from both, because the plugin may not import torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Verified(NamedTuple):
    """The gist of one `Report`."""

    mode: str
    shapes: str  # the distinct shapes of the input tensors, such as "3×2, 11×2"
    verdicts: dict[str, Any]


_listeners: list[list[Verified]] = []


@contextmanager
def listening() -> Iterator[list[Verified]]:
    """The reports that are made inside, and not inside a listener within it."""
    _listeners.append([])
    try:
        yield _listeners[-1]
    finally:
        _listeners.pop()


def witnessed(verifier: Callable[P, R]) -> Callable[P, R]:
    """Let a listener hear each `Report` that `verifier` returns. Its tensor arguments give the shapes."""

    @wraps(verifier)
    def verify(*arguments: P.args, **options: P.kwargs) -> R:
        with listening():  # it may call itself, or another verifier
            report: Any = verifier(*arguments, **options)
        if _listeners:
            shapes = ("×".join(map(str, shape)) for x in arguments if (shape := getattr(x, "shape", ())))
            _listeners[-1].append(Verified(report.mode, ", ".join(dict.fromkeys(shapes)) or "scalars", report.verdicts))
        return report

    return verify
