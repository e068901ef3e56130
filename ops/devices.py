"""Where a launcher runs, and which tensors any of them accepts."""

from contextlib import AbstractContextManager, nullcontext

import torch

from ..impl.attention.checks import FLOATS


def device_of(tensor: torch.Tensor) -> AbstractContextManager[object]:
    """A context in which launches go to the tensor's own GPU, or to the simulator for a CPU tensor."""
    if tensor.is_cuda:
        index = tensor.get_device()
        return nullcontext() if index == torch.cuda.current_device() else torch.cuda.device(index)
    from paper2kernel.simulator import simulate

    return simulate()


def require_float_tensor(name: str, tensor: object) -> None:
    """Refuse an argument that no kernel can read."""
    if not isinstance(tensor, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
    if tensor.dtype not in FLOATS:
        raise TypeError(f"{name} must be float32, float16 or bfloat16, not {tensor.dtype}")
    if tensor.is_nested or tensor.layout != torch.strided:
        raise TypeError(f"{name} must be an ordinary dense tensor, not a sparse or nested one")
    if not (tensor.is_cuda or tensor.is_cpu or tensor.is_meta):
        raise ValueError(f"{name} must be on the CPU or a CUDA or ROCm GPU, not on {tensor.device}")
