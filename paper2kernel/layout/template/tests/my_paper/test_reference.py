"""Ties the reference to the derivation."""

import pytest
from hypothesis import given

from paper2kernel.proof import evaluate
from paper2kernel.testing import assert_matches, logits
from paper2kernel.workspace.derivations.my_paper import theorems
from paper2kernel.workspace.impl.my_paper import reference


@pytest.mark.claim("my_paper.running_mean")
@given(logits(max_length=20, masked=False))
def test_the_reference_follows_the_theorem_at_every_step(x):
    for j, mu in enumerate(reference.running_means(x), start=1):
        assert_matches(mu, evaluate(theorems.mu[j], {theorems.x: x}), scale=abs(x).max())
