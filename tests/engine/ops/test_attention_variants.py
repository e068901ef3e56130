"""Windows, soft caps and sinks in every kernel that is plain Triton, alone and with the other options."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.simulator import trace
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, run_attention, variations

BASE = AttentionCase(L=107, S=139, E=24, group=2, logsumexp=True)
CALLS = {
    "window": replace(BASE, causal="top_left", window=(40, None)),
    "both sides": replace(BASE, window=(70, 3), window_alignment="bottom_right", batch=(3,), key_lengths=True),
    "right side": replace(BASE, window=(None, 0), dtype=torch.float16, mask="bool"),
    "cap": replace(BASE, softcap=5.0, causal="bottom_right"),
    "cap and bias": replace(BASE, softcap=50.0, mask="learned", mask_shape="matrix", scale=-0.7, dtype=torch.bfloat16),
    "sinks": replace(BASE, sinks=True, causal="bottom_right", batch=(2,)),
    "all": replace(BASE, sinks=True, softcap=2.0, window=(33, 60), mask="bias", dropout_p=0.3, dtype=torch.float16),
}
each_kernel = pytest.mark.parametrize("kernel", ["portable", "decoding", "printed"])


@each_kernel
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@fewer_examples(8)
@given(data=st.data())
def test_the_accuracy_rule(kernel, call, data):
    data.draw(variations(call)).check(ops.flash_attention, kernel=kernel)


@each_kernel
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_soft_cap_on_huge_scores(kernel, dtype):
    """Every score is then ±c, and none has a gradient. Q Kᵀ overflows until it is scaled."""
    problem, arguments = replace(CALLS["cap"], pattern="normal", dtype=dtype).build()
    problem.Q[..., 0], problem.K[..., 0] = 4e19, problem.K[..., 0].sign() * 1e19
    results = run_attention(ops.flash_attention, problem, **arguments, kernel=kernel)
    problem.assert_within_bounds({name: results[name] for name in ("O", "L", "dV")})
    assert not results["dQ"].any() and not results["dK"].any()


def test_a_huge_cap_changes_nothing():
    problem, arguments = replace(CALLS["cap"], softcap=1e12).build()
    replace(problem, softcap=None).assert_within_bounds(run_attention(ops.flash_attention, problem, **arguments))


@each_kernel
@pytest.mark.parametrize("logit", [-torch.inf, -1e4, 1e4])
def test_sinks_far_from_the_scores(kernel, logit):
    problem, arguments = replace(CALLS["sinks"], L=139, S=107).build()  # some rows see only the sink
    arguments["sinks"] = torch.full_like(problem.sinks, logit).requires_grad_()
    results = run_attention(ops.flash_attention, problem, **arguments, kernel=kernel)
    replace(problem, sinks=arguments["sinks"]).assert_within_bounds(results)


def test_a_window_wider_than_the_call_is_none():
    problem, _ = BASE.build()
    attend = partial(ops.flash_attention, problem.Q, problem.K, problem.V)
    for window in [(None, None), (139, 2**70), [2**31, None]]:
        assert_matches(attend(window=window), attend())


@pytest.mark.skipif(device() != "cpu", reason="the simulator counts")
@pytest.mark.parametrize("how", ["window", "bool", "bias", "scattered"])
def test_hidden_tiles_are_never_loaded(how):
    """In tiles of 32: a window of 33 keys leaves two in each row of tiles, and so does a dense mask of them."""
    N, tile = 256, 32
    problem, _ = AttentionCase(N, N, 16, heads=2).build()
    distance = torch.arange(N)[:, None] - torch.arange(N)
    band = (distance >= 0) & (distance <= tile)
    blocks = torch.arange(N) // tile
    arguments = {
        "window": {"window": (tile, 0)},
        "bool": {"attn_mask": band},
        "bias": {"attn_mask": torch.zeros(N, N).masked_fill(~band, -torch.inf)},
        "scattered": {"attn_mask": (blocks[:, None] == blocks) | (blocks == 0)},
    }[how]
    launches = trace(lambda: run_attention(ops.flash_attention, problem, **arguments)).launches
    for kernel, streamed in [
        ("forward_kernel", "V.data"),
        ("dq_kernel", "saved.V.data"),
        ("dkdv_kernel", "saved.Q.data"),
    ]:
        (launch,) = [launch for launch in launches if launch.kernel == kernel]
        assert sum(access.buffer.name == streamed for access in launch.accesses) == 2 * (2 * N // tile - 1)


@pytest.mark.skipif(device() != "cpu", reason="the simulator counts")
def test_decoding_reads_only_its_window():
    q, k = torch.zeros(1, 1, 1, 16), torch.zeros(1, 1, 1024, 16)
    options = {"is_causal": True, "causal_alignment": "bottom_right", "window": (127, None)}
    assert ops.attention_kernel(q, k, k, **options) == "decoding"
    assert trace(lambda: ops.flash_attention(q, k, k, **options)).elements("load", "K") == 128 * 16
