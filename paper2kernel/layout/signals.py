"""Ctrl-C and its relatives."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def exit_when_terminated() -> None:
    """Let SIGTERM and a closed terminal unwind the program as Ctrl-C does, so that it cleans up after itself."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    for number in _ENDING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, leave)


@contextmanager
def held_back() -> Iterator[list[int]]:
    """Signals that would end the program do so only after the block. The list shows those that have come."""
    came: list[int] = []
    numbers = _ENDING if threading.current_thread() is threading.main_thread() else []  # only it is interrupted
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, frame: came.append(number)) for number in numbers}
    try:
        yield came
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if came:
            signal.raise_signal(came[0])
