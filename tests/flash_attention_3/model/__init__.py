"""Runs the Gluon kernels' own source on the CPU, as Python, on a model of Hopper's asynchronous units.

The model computes in floats, and reports deadlocks and unordered accesses. It ignores layouts, registers and the
compiler. docs/papers/flash_attention_3/checking.md explains it.
"""

from .launching import hopper_model
from .ordering import Fault

__all__ = ["Fault", "hopper_model"]
