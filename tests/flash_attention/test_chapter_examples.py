"""The chapter's worked example is what the reference computes, and its snippets run."""

import re

import numpy as np
import pytest

from paper2kernel import workspace
from paper2kernel.workspace.impl.flash_attention import reference

Q, K, V = np.array([[2.0]]), np.array([[0, 1, 2, 1.5]]).T, np.array([[10.0, 20, 30, 40]]).T
dO = np.array([[0.1]])


def page(name):
    return (workspace.root() / f"docs/papers/flash_attention/{name}.md").read_text(encoding="utf-8")


def assert_row(name, label, *values):
    """The first table row with this label shows these values, to as many places as it prints."""
    printed = re.findall(r"-?[\d.]+", re.search(rf"^\| {re.escape(label)} \|(.*)$", page(name), re.M)[1])
    values = np.concatenate([np.ravel(value) for value in values])
    assert [f"{value:.{len(text.partition('.')[2])}f}" for text, value in zip(printed, values, strict=True)] == printed


def test_algorithm_1_in_numbers():
    _, P = reference.standard_attention(Q, K, V)
    for label, values in {"Key": K, "Value": V, "Score": Q @ K.T, "Probability": P}.items():
        assert_row("derivation", label, values)
    first, second = reference.flash_steps(Q, K, V, Br=1, Bc=2)
    assert_row("derivation", "After one block", *first)
    assert_row("derivation", "After two blocks", *second)


def test_the_late_division_in_numbers():
    states, old = reference.flash_2_steps(Q, K, V, Bc=2), -np.inf
    for label, scores, (m, l, O) in zip(["First", "Second"], (Q @ K.T).reshape(2, 2), states, strict=True):
        assert_row("minimal", label, scores, m, np.exp(old - m), np.exp(scores - m), l, O)
        old = m


def test_the_gradients_in_numbers():
    _, P = reference.standard_attention(Q, K, V)
    dQ, dK, dV = reference.standard_backward(Q, K, V, P, dO)
    for label, values in {"K": K, "V": V, "P": P, "dV": dV, "dP": dO @ V.T, "dS": dK / Q, "dK": dK}.items():
        assert_row("backward", f"${label}$", values)
    assert f"$dQ = {dQ.item():.3f}$" in page("backward")


@pytest.mark.parametrize("name", ["minimal", "backward"])
def test_the_snippet_agrees_with_pytorch(name):
    pytest.importorskip("triton")
    (snippet,) = re.findall(r"^```python\n(.*?)^```", page(name), re.M | re.S)
    assert "torch.testing.assert_close" in snippet
    exec(snippet, {})
