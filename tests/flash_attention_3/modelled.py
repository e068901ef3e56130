"""Both launchers, run on the model."""

import torch

from paper2kernel.simulator.hopper import hopper_model
from paper2kernel.testing import nan_filled_buffers
from paper2kernel.workspace.impl.flash_attention_3 import launch


def forward(problem, causal=False, **options):
    """The results by name, and what the model counted."""
    inputs = (X.cpu() for X in (problem.Q, problem.K, problem.V))
    with hopper_model() as counts, nan_filled_buffers():
        O, L = launch.forward(*inputs, problem.tau, bool(causal), **options)
    assert (O.dtype, L.dtype) == (problem.Q.dtype, torch.float32)
    return {"O": O, "L": L}, counts


def backward(problem, saved, causal=False):
    inputs = (X.cpu() for X in (problem.dO, problem.Q, problem.K, problem.V, saved["O"], saved["L"]))
    with hopper_model() as counts, nan_filled_buffers():
        gradients = launch.backward(*inputs, problem.tau, bool(causal))
    return dict(zip(("dQ", "dK", "dV"), gradients, strict=True)), counts


def both_passes(problem, causal=False):
    saved, _ = forward(problem, causal)
    return saved | backward(problem, saved, causal)[0]
