"""Runs a Gluon kernel's own source on the CPU, as Python, on a model of Hopper's asynchronous units.

The model computes in floats, and reports deadlocks and unordered accesses. It ignores layouts, registers and the
compiler.
"""

from .launching import hopper_model
from .ordering import Fault

__all__ = ["Fault", "hopper_model"]
