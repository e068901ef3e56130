"""The numpy backward passes equal torch's autograd in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given

from paper2kernel.testing import assert_matches
from paper2kernel.workspace.impl.flash_attention import reference
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_inputs import attention_inputs
from paper2kernel.workspace.tests.flash_attention.strategies import block_sizes, masked_inputs

GRADIENTS = ("flash_attention.gradient_q", "flash_attention.gradient_k", "flash_attention.gradient_v")


def autograd(Q, K, V, dO, tau, **masks):
    tensors = {name: torch.from_numpy(X) for name, X in masks.items()}
    results = Attention(*map(torch.from_numpy, (Q, K, V, dO)), tau, **tensors).plain()
    return results["dQ"], results["dK"], results["dV"]


@pytest.mark.claim("flash_attention.algorithm_3", *GRADIENTS)
@given(attention_inputs())
def test_the_standard_backward_pass_equals_autograd(inputs):
    Q, K, V, dO = inputs
    _, P = reference.standard_attention(Q, K, V)
    gradients = reference.standard_backward(Q, K, V, P, dO)
    assert_matches(gradients, autograd(Q, K, V, dO, 1.0), scale=np.abs(K).max())  # dP - D cancels


@pytest.mark.claim("flash_attention.algorithm_4", "flash_attention.row_term_dropout", *GRADIENTS)
@given(masked_inputs(), block_sizes, block_sizes)
def test_the_tiled_backward_pass_equals_autograd(inputs, Br, Bc):
    Q, K, V, dO, tau, mask, Z = inputs
    *_, saved = reference.masked_steps(Q, K, V, Bc, Br, tau, mask, Z)  # the passes need not share their blocks
    *_, gradients = reference.backward_steps(Q, K, V, dO, saved, Br, Bc, tau, mask, Z)
    assert_matches(gradients, autograd(Q, K, V, dO, tau, visible=mask, Z=Z), scale=np.abs(K).max())
