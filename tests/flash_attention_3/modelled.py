"""Both launchers, run on the model."""

from contextlib import contextmanager
from unittest.mock import patch

import torch

from paper2kernel.simulator.hopper import hopper_model
from paper2kernel.testing import nan_filled_buffers
from paper2kernel.workspace.impl.attention.options import Options, Result
from paper2kernel.workspace.impl.flash_attention_3 import calls, launch
from paper2kernel.workspace.impl.hardware import SIMULATED


@contextmanager
def on_the_model():
    """The public functions take CPU tensors for a Hopper GPU's. Yields what the model counts."""
    with patch.object(calls, "hardware", lambda device: SIMULATED._replace(capability=90)), hopper_model() as counts:
        yield counts


def forward(problem, causal=False, **design):
    """The results by name, and what the model counted."""
    inputs = (X.cpu() for X in (problem.Q, problem.K, problem.V))
    with hopper_model() as counts, nan_filled_buffers():
        O, L, _ = launch.forward(*inputs, Options(problem.tau, "top_left" if causal else None), **design)
    assert (O.dtype, L.dtype) == (problem.Q.dtype, torch.float32)
    return {"O": O, "L": L}, counts


def backward(problem, saved, causal=False):
    inputs = (X.cpu() for X in (problem.dO, problem.Q, problem.K, problem.V))
    with hopper_model() as counts, nan_filled_buffers():
        options = Options(problem.tau, "top_left" if causal else None)
        gradients = launch.backward(*inputs, Result(saved["O"], saved["L"]), options)
    return dict(zip(("dQ", "dK", "dV"), gradients, strict=True)), counts


def both_passes(problem, causal=False):
    saved, _ = forward(problem, causal)
    return saved | backward(problem, saved, causal)[0]
