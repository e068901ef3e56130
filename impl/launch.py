"""The one cache of launches. Python takes longer to prepare a small kernel's launch than the GPU takes to run it.

A function that only allocates tensors and launches kernels does the same for all inputs of the same shapes and strides.
So `remembered` watches its first such call, and from then on repeats the allocations and launches with new addresses.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

Function = TypeVar("Function", bound=Callable[..., Any])
Builder = Callable[[list[int]], Any]  # makes an argument from the addresses of the inputs, outputs and scratch

_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty"}
_SCALARS = {type(None), bool, int, float, str}
_PLAIN = {*_SCALARS, tuple}
_MOST_PLANS = 1024
_NEW: Any = object()


class _Thread(threading.local):
    """Each thread has its own plans, so that its first call goes the long way, which gives it a CUDA context."""

    def __init__(self) -> None:
        self.plans: dict[object, _Plan | None] = {}
        self.watch: _Watch | None = None


_thread = _Thread()


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """`kernel[grid](*arguments, **options)`, in a way that can be remembered, and with multiply-adds fused."""
    compiled = kernel[grid](*arguments, **{"enable_fp_fusion": True, **options})
    if _thread.watch:
        by_name = [options[name] for name in kernel.arg_names[len(arguments) :]]
        _thread.watch.launches.append((compiled, (*grid, 1, 1)[:3], (*arguments, *by_name)))


def remembered(function: Function) -> Function:
    """For a function of tensors and plain values, the first a tensor, that returns a new tensor or a tuple of them.

    A call in which anything else happens, such as a copy or a launch that `launch` did not make, is never repeated.
    """

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if _thread.watch or not _undisturbed(arguments[0]):
            return function(*arguments, **keywords)
        values = (*arguments, *keywords.values())
        kinds = tuple(map(type, values))
        if (places := _places_of_tensors(kinds)) is None:
            return function(*arguments, **keywords)
        key, addresses = [*values, function, kinds, *keywords], []
        key += [tuple(map(type, x)) for x in values if type(x) is tuple]  # 1.0 equals 1, but may be refused
        try:
            for place in places:
                x = values[place]
                addresses.append(address := x.data_ptr())
                where = x.get_device(), address % 16, addresses.index(address)  # the last tells which are one tensor
                key[place] = x.shape, x.stride(), x.dtype, where
            plan = _thread.plans.get(tuple(key), _NEW)
        except (RuntimeError, TypeError):  # a tensor has no strides, or a tuple holds something that cannot be a key
            plan = None
        if plan is not _NEW:
            return _repeat(plan, addresses) if plan else function(*arguments, **keywords)
        with _Watch() as watch:
            result = function(*arguments, **keywords)
        if len(_thread.plans) >= _MOST_PLANS:
            _thread.plans.clear()
        _thread.plans[tuple(key)] = watch.plan(arguments[0].device, addresses, result)
        return result

    return call  # type: ignore[return-value]


@lru_cache(maxsize=256)
def _places_of_tensors(kinds: tuple[type, ...]) -> list[int] | None:
    """None unless all the other arguments are plain values."""
    places = [place for place, kind in enumerate(kinds) if kind not in _PLAIN]
    return places if all(issubclass(kinds[place], Tensor) for place in places) else None


def _undisturbed(x: Tensor) -> bool:
    """Whether a launch would go straight to x's NVIDIA GPU, with no simulator or profiler that must see it."""
    if not x.is_cuda:
        return False
    import triton

    return (
        not (torch.version.hip or torch._C._len_torch_dispatch_stack())
        and triton.JITFunction.run.__module__ == triton.JITFunction.__module__
        and getattr(triton.knobs.runtime.launch_enter_hook, "calls", None) == []
        and x.get_device() == torch.cuda.current_device()
    )


class _Plan(NamedTuple):
    device: torch.device
    outputs: list[tuple[torch.Size, tuple[int, ...], torch.dtype]]
    single: bool  # the result is one tensor, not a tuple
    scratch: list[int]  # where each tensor that is not returned starts, in one allocation; and last, its size
    launches: list[tuple[Any, tuple[int, ...], Builder]]


def _repeat(plan: _Plan, addresses: list[int]) -> Any:
    device = plan.device
    outputs = [
        torch.empty_strided(shape, strides, dtype=dtype, device=device) for shape, strides, dtype in plan.outputs
    ]
    addresses += [x.data_ptr() for x in outputs]
    if plan.scratch[-1]:
        scratch = torch.empty(plan.scratch[-1], dtype=torch.uint8, device=device)
        start = scratch.data_ptr()
        addresses += [start + offset for offset in plan.scratch]
    stream = torch._C._cuda_getCurrentRawStream(device.index)
    for compiled, grid, build in plan.launches:
        compiled.run(*grid, stream, compiled.function, compiled.packed_metadata, None, None, None, *build(addresses))
    return outputs[0] if plan.single else tuple(outputs)


class _Watch(TorchDispatchMode):
    """Sees all that a call does."""

    def __init__(self) -> None:
        super().__init__()
        self.buffers: list[Tensor] = []  # held, so that no two have one address
        self.launches: list[tuple[Any, tuple[int, ...], tuple[Any, ...]]] = []
        self.all_launches = 0  # those that `launch` did not make included
        self.repeatable = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __enter__(self) -> "_Watch":
        import triton

        _thread.watch = self
        triton.knobs.runtime.launch_enter_hook.add(self._count)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        import triton

        _thread.watch = None
        triton.knobs.runtime.launch_enter_hook.remove(self._count)
        super().__exit__(*exception)

    def _count(self, metadata: object) -> None:
        self.all_launches += _thread.watch is self

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func._opname in _ALLOCATIONS:
            self.buffers.append(result)
        elif not func.is_view:
            self.repeatable = False
        return result

    def plan(self, device: torch.device, inputs: list[int], result: Any) -> _Plan | None:
        """How to repeat the call, or None if that cannot be done."""
        outputs = [result] if isinstance(result, Tensor) else list(result)
        allocated = {x.data_ptr(): x for x in self.buffers if x.numel()}
        if not self.repeatable or self.all_launches != len(self.launches):
            return None
        for x in outputs:
            if x.numel() and _extent(allocated.pop(x.data_ptr(), None)) != _extent(x):
                return None
        scratch = [0]
        for x in allocated.values():
            scratch.append(scratch[-1] + -(-x.untyped_storage().nbytes() // 512) * 512)
        addresses = [*inputs, *(x.data_ptr() for x in outputs), *allocated]
        try:
            launches = [(kernel, grid, _builder(arguments, addresses)) for kernel, grid, arguments in self.launches]
        except ValueError:  # a tensor that is none of those
            return None
        layouts = [(x.shape, x.stride(), x.dtype) for x in outputs]
        return _Plan(device, layouts, isinstance(result, Tensor), scratch, launches)


def _extent(x: Tensor | None) -> int | None:
    return None if x is None else x.nbytes


def _builder(x: Any, addresses: list[int]) -> Any:
    """The Builder of an argument, or None if it holds no tensor."""
    if isinstance(x, Tensor):
        slot = addresses.index(x.data_ptr())
        return lambda addresses: addresses[slot]
    if isinstance(x, tuple):
        found = [(i, _builder(member, addresses)) for i, member in enumerate(x) if type(member) not in _SCALARS]
        holes = [(i, build) for i, build in found if build]
        template = list(x)
        for i, _ in holes:
            template[i] = None  # or the plan would keep the tensor alive

        def fill(addresses: list[int]) -> tuple[Any, ...]:
            for i, build in holes:
                template[i] = build(addresses)
            return tuple(template)

        return fill if holes else None
    if hasattr(x, "block_shape"):  # a tensor descriptor
        slot, descriptor = addresses.index(x.base.data_ptr()), object.__new__(type(x))
        vars(descriptor).update(vars(x), base=SimpleNamespace())

        def point(addresses: list[int]) -> Any:
            descriptor.base.data_ptr = addresses[slot].__int__
            return descriptor

        return point
    return None
