"""The public names of the workspace's `ops/`: drop-in replacements for PyTorch's functions, on GPU and CPU tensors."""

from paper2kernel.workspace import ops as _ops
from paper2kernel.workspace.ops import *  # noqa: F403

__all__ = _ops.__all__
