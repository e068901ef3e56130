"""The context behind `paper2kernel simulate` and `pytest --simulate`."""

from collections.abc import Iterator
from contextlib import contextmanager

from .blank import Blanks
from .card import card
from .faults import Findings
from .transfers import Transfers
from .watching import LIMIT, WatchedMachine


@contextmanager
def simulated_gpu(limit: int = LIMIT) -> Iterator[Findings]:
    """A context in which code that was written for an NVIDIA GPU runs on the CPU, and its kernels are watched.

    Import that code inside, if it asks about the GPU on import. Everything is put back at the end.

    Args:
        limit: A launch that would move more elements than this raises `Unsupported`.

    Yields:
        The faults found so far. Only an access out of bounds also raises.
    """
    findings = Findings()
    blanks = Blanks(findings)
    with card(), Transfers(), blanks, WatchedMachine(findings, blanks, limit).running():
        yield findings
