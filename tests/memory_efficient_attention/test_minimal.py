"""The minimal chunked kernels: equal to the derivation, within the accuracy rule, and whole in their one file."""

from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel.simulator import Terms, compile_for, simulate, verify
from paper2kernel.testing import device
from paper2kernel.workspace.derivations.memory_efficient_attention import streams
from paper2kernel.workspace.impl.memory_efficient_attention import minimal
from paper2kernel.workspace.ops.devices import device_of
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, variations
from paper2kernel.workspace.tests.flash_attention.exact_formulas import one_head
from paper2kernel.workspace.tests.online_softmax.lifting import lift

FORWARD, BACKWARD = "memory_efficient_attention.minimal_forward", "memory_efficient_attention.minimal_backward"
HOPPER_SHARED_MEMORY = 232_448

# Each variant is three kernels to compile on a GPU.
PLAIN = AttentionCase(L=203, S=203, E=64, heads=2, dtype=torch.bfloat16, layout="heads_last")
CAUSAL = AttentionCase(L=203, S=203, E=128, dtype=torch.float16, causal="top_left")
each_variant = pytest.mark.parametrize("variant", [PLAIN, CAUSAL], ids=["bf16", "fp16-causal"])
each_mask = pytest.mark.parametrize("causal", [False, True], ids=["plain", "causal"])


def run(module, case):
    """The case's problem, and the module's output and gradients."""

    def attend(q, k, v, is_causal=False, **defaults):
        return module.attention(q, k, v, is_causal)

    with device_of(torch.empty(0, device=device())):
        return case.run(attend)


def unknowns(count, *shape):
    return [torch.zeros(shape, dtype=torch.float16) for _ in range(count)]


def gradients(q, k, v, do, causal, **sizes):
    saved = minimal.forward(q, k, v, causal, **sizes)
    return dict(zip(("dQ", "dK", "dV"), minimal.backward(do, q, k, v, *saved, causal, sizes["block"]), strict=True))


def derived_gradients(Q, K, V, dO, causal):
    _, n, d = Q.shape
    ones = np.ones((n, n), int)
    visible = (np.tril(ones) if causal else ones) == 1
    heads = [
        one_head(*head, None, 0 * ones, visible, ones, None, d**-0.5, None, gradients=True)
        for head in zip(Q, K, V, dO, strict=True)
    ]
    return {name: np.stack([head[name] for head in heads]) for name in ("dQ", "dK", "dV")}


@pytest.mark.claim(FORWARD, kind="kernel")
@each_mask
def test_the_output_is_the_papers_attention_for_all_real_inputs(causal, record_property):
    d = 4  # so that the scale is a float exactly

    def of_query(q, k, v):
        values = {streams.n: len(k), streams.d: d, streams.q: q / 2, streams.k: k, streams.v: v}
        return Terms(values)(streams.attention[streams.c], {streams.c: d})

    def formula(Q, K, V):
        heads, n, _ = Q.shape
        seen = [i + 1 if causal else n for i in range(n)]
        rows = [of_query(Q[h, i], K[h, : seen[i]], V[h, : seen[i]]) for h in range(heads) for i in range(n)]
        return np.stack(rows).reshape(Q.shape)

    for heads, n, query_chunk, key_chunk in ((1, 1, 2, 2), (2, 5, 4, 2), (1, 9, 6, 4)):

        def launcher(q, k, v, chunks=(query_chunk, key_chunk)):
            return minimal.forward(q, k, v, causal, 2, *chunks)[0]

        verify(launcher, formula, *unknowns(3, heads, n, d)).require()
    record_property("detail", "n = 1, 5, 9 and d = 4, in tiles of 2 and up to three chunks")


@pytest.mark.claim(BACKWARD, kind="kernel")
@each_mask
def test_the_gradients_are_the_derivations_for_all_real_inputs(causal, record_property):
    launcher = partial(gradients, causal=causal, block=2, query_chunk=4, key_chunk=2)
    for shape in ((2, 3, 4), (1, 5, 4)):
        verify(launcher, partial(derived_gradients, causal=causal), *unknowns(4, *shape)).require()
    record_property("detail", "n = 3, 5 and d = 4, in tiles of 2")


@pytest.mark.claim(FORWARD, BACKWARD)
@each_variant
@fewer_examples(4)
@given(data=st.data())
def test_the_output_and_the_gradients_equal_autograds(variant, data):
    case = data.draw(variations(variant))
    with patch.object(minimal, "forward", partial(minimal.forward, query_chunk=128, key_chunk=128)):
        problem, results = run(minimal, replace(case, L=case.S))
    problem.assert_within_bounds(results)


@pytest.mark.claim(FORWARD, BACKWARD)
@each_variant
def test_a_copy_of_the_file_is_as_accurate_as_pytorch(variant, tmp_path):
    n = 4203 if device() == "cuda" else 203  # the simulator is too slow for the paper's own chunks
    problem, results = run(lift(minimal, tmp_path), replace(variant, L=n, S=n, pattern="normal"))
    problem.assert_as_accurate_as_pytorch(results)


def half(*shape, **options):
    return torch.zeros((), dtype=torch.float16, **options).expand(shape)


@pytest.mark.parametrize(
    ("inputs", "error", "words"),
    [
        ([half(3, 64), half(5, 64), half(5, 64)], ValueError, "one shape"),
        ([half(3, 48)] * 3, ValueError, "d = 64 or 128"),
        ([half(64)] * 3, ValueError, "one shape"),
        ([half(3, 64).float()] * 3, TypeError, "not torch.float32"),
        ([half(3, 64), half(3, 64), half(3, 64).bfloat16()], TypeError, "and torch.bfloat16"),
        ([half(3, 64), half(3, 64), half(3, 64, device="meta")], ValueError, "one device"),
        ([half(2, 0, 64)] * 3, ValueError, "not 2 of 0"),
        ([half(256, 256, 1, 64)] * 3, ValueError, "not 65536 of 1"),
        ([half(2**23 + 1, 64)] * 3, ValueError, "not 1 of 8388609"),
    ],
)
def test_other_inputs_are_refused(inputs, error, words):
    with pytest.raises(error, match=words):
        minimal.attention(*inputs)


def test_a_chunk_that_would_end_inside_a_tile_is_refused():
    with pytest.raises(ValueError, match="whole tiles of 64"):
        minimal.forward(*unknowns(3, 1, 200, 64), False, key_chunk=100)


def test_a_second_derivative_is_refused():
    x = torch.ones(3, 64, dtype=torch.bfloat16, requires_grad=True)
    with simulate(), pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(minimal.attention(x, x, x).sum(), x, create_graph=True)


@pytest.mark.skipif(device() == "cuda", reason="the other tests compile it for this GPU")
def test_the_widest_kernels_fit_hoppers_shared_memory():
    compiled = compile_for("sm_90", lambda: gradients(*unknowns(4, 1, 256, 128), causal=True, block=64))
    assert [launch.shared_memory <= HOPPER_SHARED_MEMORY for launch in compiled] == [True] * 3
