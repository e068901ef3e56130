"""The kernels equal the reference under the accuracy rule, and the derivation with no tolerance."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.simulator import Terms, padded, trace, verify
from paper2kernel.testing import assert_matches, device
from paper2kernel.testing.compare import as_float64
from paper2kernel.workspace.derivations.memory_efficient_attention import streams
from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.attention.tiles import Tiles
from paper2kernel.workspace.impl.flash_decoding import kernel, reference
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, run_attention, variations
from paper2kernel.workspace.tests.flash_attention.exact_cases import SINKS, SOFT_CAP, WINDOW, cases

decoding = partial(ops.flash_attention, kernel="decoding")
FP32 = AttentionCase(L=1, S=555, E=24, Ev=10, group=3)
BF16 = replace(FP32, E=128, Ev=None, dtype=torch.bfloat16)


@pytest.mark.claim("flash_decoding.kernel", "flash_decoding.combine")
@pytest.mark.parametrize("variant", [FP32, replace(FP32, dtype=torch.float16), BF16], ids=["fp32", "fp16", "bf16"])
@fewer_examples(3)
@given(data=st.data())
def test_the_kernels_equal_the_reference(variant, data):
    problem, _ = data.draw(variations(variant)).build()
    O = decoding(problem.Q, problem.K, problem.V, enable_gqa=True)
    q, K, V = (as_float64(X) for X in (problem.Q[0, -1, 0], problem.K[0, 0], problem.V[0, 0]))
    expected = reference.flash_decoding(problem.tau * q, K, V, [0, len(K) // 3, len(K)]).O
    assert_matches(O[0, -1, 0], expected, problem.bounds()["O"][0, -1, 0])


@pytest.mark.claim("flash_decoding.kernel")
def test_the_kernels_are_as_accurate_as_pytorch():
    problem, _ = replace(BF16, pattern="normal").build()
    problem.assert_as_accurate_as_pytorch({"O": decoding(problem.Q, problem.K, problem.V, enable_gqa=True)})


@pytest.mark.claim("flash_decoding.kernel", "flash_decoding.empty_split")
@pytest.mark.parametrize(
    "variant",
    [
        replace(FP32, L=13, dtype=torch.float16, causal="bottom_right", dropout_p=0.3, layout="heads_last"),
        replace(FP32, L=3, batch=(2,), mask="learned", logsumexp=True),
    ],
    ids=["causal-dropout", "bias"],
)
@fewer_examples(5)
@given(data=st.data())
def test_masks_dropout_and_gradients(variant, data):
    data.draw(variations(variant)).check(decoding)


@pytest.mark.claim("flash_decoding.kernel", "flash_decoding.empty_split")
@pytest.mark.parametrize("name", ["decoding", "portable"])
@fewer_examples(5)
@given(lengths=st.lists(st.sampled_from([0, 1, 555]) | st.integers(-5, 600), min_size=3, max_size=3))
def test_each_sequence_has_its_own_length_and_the_rest_of_its_cache_is_not_read(name, lengths):
    problem, _ = replace(FP32, L=2, batch=(3,)).build()
    n = torch.tensor(lengths, device=device())
    ends, keys = n.clamp(0, 555)[:, None, None, None], torch.arange(555, device=device())
    visible = keys < ends - torch.tensor([[1], [0]], device=device())
    K, V = (X.masked_fill(keys[:, None] >= ends, torch.nan) for X in (problem.K, problem.V))
    options = {"is_causal": True, "causal_alignment": "bottom_right", "enable_gqa": True, "kernel": name}
    results = run_attention(ops.flash_attention, replace(problem, K=K, V=V), key_lengths=n, **options)
    Attention(problem.Q, problem.K, problem.V, problem.dO, visible=visible).assert_within_bounds(results)


@pytest.mark.claim("flash_decoding.combine")
@pytest.mark.parametrize("score", [-3e37, 1e9])
def test_equal_scores_too_large_for_one_logsumexp_still_give_the_mean(score):
    problem, _ = FP32.build()
    K = torch.zeros_like(problem.K)
    K[..., 0] = score
    O = decoding(torch.ones_like(problem.Q), K, problem.V, scale=1.0)
    mean = problem.V.double().mean(dim=2, keepdim=True).expand_as(O)
    assert_matches(O, mean, bound=2.0**-23 * float(problem.V.abs().max()))


@pytest.mark.claim("flash_decoding.kernel", "flash_decoding.combine", "flash_decoding.empty_split", kind="kernel")
def test_the_kernels_are_attention_for_all_real_inputs(record_property):
    lengths, d = [11, 3], 2
    options = Options(1.0, key_lengths=torch.tensor(lengths))

    def formula(Q, K, V):
        def one(b, h, row):
            n = lengths[b]
            values = {streams.n: n, streams.d: d, streams.q: Q[b, h, row], streams.k: K[b, 0, :n]}
            return Terms(values | {streams.v: V[b, 0, :n]})(streams.attention[streams.c], {streams.c: d})

        return np.stack([one(*at) for at in np.ndindex(Q.shape[:3])]).reshape(Q.shape)

    for splits in (1, 2, 4):
        inputs = padded(2, 3, 2, d, gap=0), padded(2, 1, 11, d, gap=1), padded(2, 1, 11, d, gap=2)
        forward = partial(kernel.forward, options=options, tiles=Tiles(4, 2), splits=splits)
        report = verify(lambda *qkv, forward=forward: forward(*qkv).o, formula, *inputs)
        # Not `stable`: the simulator certifies a shift that is a maximum of scores, and this is one of logsumexps.
        for name in ("equal", "in_bounds", "written", "race_free"):
            assert report.verdicts[name].status == "passed", str(report)
    record_property("detail", "2 queries of 3 heads over one; 11 and 3 keys; d = 2; 1, 2 and 4 splits")


@pytest.mark.parametrize(
    "pool",
    [
        pytest.param(pool, marks=pytest.mark.claim(f"flash_decoding.{claim}", kind="kernel"), id=name)
        for name, claim, pool in [("window", "kernel", WINDOW), ("cap", "kernel", SOFT_CAP), ("sinks", "sinks", SINKS)]
    ],
)
def test_the_variants_for_all_real_inputs(pool, record_property):
    for case in cases(pool, "decoding"):
        report = case.verify()
        for name in ("equal", "in_bounds", "written", "race_free"):  # not `stable`, as above
            assert report.verdicts[name].status == "passed", f"{case}\n{report}"
    record_property("detail", f"L×S = {', '.join(f'{case.L}×{case.S}' for case in pool)}; 3 splits")


@pytest.mark.claim("flash_decoding.one_read")
def test_the_cache_is_read_once_for_all_heads_by_many_programs():
    q, k, v = torch.zeros(2, 4, 1, 16), torch.zeros(2, 1, 600, 16), torch.zeros(2, 1, 600, 16)
    traced = trace(lambda: ops.flash_attention(q, k, v, enable_gqa=True, key_lengths=torch.tensor([600, 70])))
    assert traced.elements("load", "K") == traced.elements("load", "V") == 670 * 16
    assert traced.launches[0].grid[0] > 2
