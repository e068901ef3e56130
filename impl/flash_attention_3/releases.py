"""The operations of Gluon whose names differ between the releases that we support."""

from typing import Any

import triton
from triton._C.libtriton import ir
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language._core import builtin
from triton.experimental.gluon.language.nvidia.hopper import tma

if triton.__version__.startswith("3.6."):
    thread_barrier, reinterpret = gl.thread_barrier, gl.shared_memory_descriptor._reinterpret
    async_load, async_store = tma.async_copy_global_to_shared, tma.async_copy_shared_to_global

    @builtin
    def async_atomic_add(X: Any, at: Any, buffer: Any, _semantic: Any = None) -> None:
        """Start to add a buffer to a block of X. This release has the operation, but gives it no name."""
        at = _semantic._convert_to_ir_values(at, require_i64=False)
        _semantic.builder.create_async_tma_reduce(ir.DESCRIPTOR_REDUCE_KIND.ADD, X.handle, at, buffer.handle)

else:
    thread_barrier, reinterpret = gl.barrier, gl.shared_memory_descriptor.reinterpret
    async_load, async_store, async_atomic_add = tma.async_load, tma.async_store, tma.async_atomic_add
