"""Stops a check that runs past its time, and the whole run if `paper2kernel check` itself is gone.

The alarm cannot reach a check that is inside one long call, or that catches everything. The runner kills those.
"""

import os
import signal
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from paper2kernel.checking.evidence import out_of_time


class OutOfTime(BaseException):
    """Not an `Exception`, or hypothesis would run the test again to shrink it."""


class TimeLimit:
    """A pytest plugin. Importing a module has the limit, and so has each test with its fixtures."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.deadline = seconds, 0.0

    @contextmanager
    def _alarm(self) -> Iterator[None]:
        def ring(*_: object) -> None:
            raise OutOfTime(out_of_time(self.seconds))

        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, max(self.deadline - time.monotonic(), 1))
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, Any]:
        self.deadline = time.monotonic() + self.seconds
        with self._alarm():
            return (yield)

    pytest_runtest_setup = pytest_make_collect_report

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        with self._alarm():
            return (yield)

    pytest_runtest_teardown = pytest_runtest_call


def end_with_parent() -> None:
    """The run has a process group of its own, which a SIGKILL of `check` would leave behind."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)

    if os.getpgrp() == os.getpid():  # not in xdist's workers
        threading.Thread(target=watch, daemon=True).start()
