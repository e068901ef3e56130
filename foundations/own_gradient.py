"""An operation whose backward pass PyTorch takes from us."""

from typing import Any

import torch


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(A, B)
        return A @ B

    @staticmethod
    def backward(ctx: Any, dC: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        A, B = ctx.saved_tensors
        return dC @ B.T, A.T @ dC  # dA, dB
