"""The transfers that were proved are those that the reference makes."""

import numpy as np
import pytest

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches
from paper2kernel.workspace.derivations.ring_attention import steps
from paper2kernel.workspace.impl.ring_attention import reference


@pytest.mark.claim("ring_attention.steps")
@pytest.mark.parametrize("T", range(1, 7))
def test_each_host_attends_to_the_block_that_the_transfers_have_brought_it(T):
    """With equal scores and a unit vector for each block's value, an output shows which blocks it has seen."""
    held = evaluate(steps.held[steps.t, steps.r], {steps.T: T, steps.f: range(T)}, over={steps.t: T, steps.r: T})
    seen, zeros = np.eye(T)[held.astype(int)].cumsum(axis=0), [np.zeros((1, 1))] * T
    results = reference.ring_steps(zeros, zeros, np.split(np.eye(T), T))
    for count, (hosts, blocks) in enumerate(zip(results, seen, strict=True), start=1):
        assert_matches(np.concatenate([host.O for host in hosts]), blocks / count)
