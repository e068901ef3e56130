"""Every kernel on shapes that end inside a tile on each axis. This is the selection for compute-sanitizer.

The oracle runs on the CPU, so the sanitizer sees little but our kernels. With no GPU, the simulator checks the bounds.
"""

from dataclasses import replace

import pytest
import torch

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, run_attention
from paper2kernel.workspace.tests.engine.ops.attention_variants import FUNCTIONS

RAGGED = AttentionCase(L=67, S=131, E=13, Ev=7, batch=(2,), group=2, dtype=torch.float16)
CASES = [
    ("auto", replace(RAGGED, L=131, E=64, Ev=None, group=1, causal="top_left")),
    ("auto", replace(RAGGED, E=72, Ev=24, causal="bottom_right", key_lengths=True, sinks=True, dropout_p=0.3)),
    ("auto", replace(RAGGED, E=136, Ev=200, window=(40, 3), softcap=5.0, key_lengths=True)),
    ("portable", replace(RAGGED, mask="learned", mask_shape="keys", logsumexp=True, dtype=torch.float32)),
    ("portable", replace(RAGGED, causal="bottom_right", block_size=(16, 32), dropout_p=0.3)),
    ("printed", replace(RAGGED, mask="bool")),
    ("chunked", replace(RAGGED, mask="bool")),
    ("auto", replace(RAGGED, L=3, S=531, mask="bool")),  # few queries: Flash-Decoding
]


def on_cpu(problem):
    return replace(problem, **{name: X.cpu() for name, X in vars(problem).items() if isinstance(X, torch.Tensor)})


@pytest.mark.parametrize(("function", "case"), CASES, ids=[function for function, _ in CASES])
def test_ragged_shapes(function, case):
    problem, results = case.run(FUNCTIONS[function])
    on_cpu(problem).assert_within_bounds(results)


def test_ragged_packed_sequences():
    torch.manual_seed(0)
    Q, K, V, dO = (torch.randn(70, 2, 13, dtype=torch.float16, device=device()) for _ in range(4))
    offsets = torch.tensor([0, 3, 3, 70], device=device())
    results = run_attention(lambda *X: ops.flash_attention_packed(*X, offsets, offsets, 67, 67), Attention(Q, K, V, dO))
    visible = torch.block_diag(torch.ones(3, 3), torch.ones(67, 67)).bool()
    problem = Attention(*(X.cpu().transpose(0, 1) for X in (Q, K, V, dO)), visible=visible)
    problem.assert_within_bounds({name: X.transpose(0, 1) for name, X in results.items()})
