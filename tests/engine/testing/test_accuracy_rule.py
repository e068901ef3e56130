"""The attention oracle is PyTorch's MATH backend, and the rule and the strategies catch wrong kernels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from paper2kernel.testing import assert_matches, attention_inputs, logits
from paper2kernel.workspace.oracles.attention_cases import (
    LAYOUTS,
    MASK_SHAPES,
    AttentionCase,
    attention_cases,
    run_attention,
)

each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])

cases = attention_cases(
    9,
    20,
    dtype=torch.float64,
    batch=st.sampled_from([(), (2,), (2, 3)]),
    heads=st.integers(1, 2),
    group=st.integers(1, 3),
    shared_keys=st.booleans(),
    layout=st.sampled_from(LAYOUTS),
    mask=st.sampled_from(["learned", "bool", "bias", None]),
    mask_shape=st.sampled_from(MASK_SHAPES),
    scale=st.sampled_from([None, -0.7]),
)


@given(cases, st.booleans())
def test_the_oracle_equals_the_math_backend(case, causal):
    problem, arguments = replace(case, causal="top_left" if causal and not case.mask else None).build()
    with sdpa_kernel(SDPBackend.MATH):
        results = run_attention(scaled_dot_product_attention, problem, **arguments)
    expected = problem.plain()
    for name, result in results.items():
        assert_matches(result, expected[name], scale=1, name=name)


def loaded_problem(dtype):
    options = {"group": 2, "mask": "learned", "mask_shape": "matrix", "logsumexp": True}
    problem, _ = AttentionCase(dtype=dtype, **options).build()
    torch.manual_seed(0)
    return replace(problem, Z=(torch.rand(1, 2, 37, 75, device=problem.Q.device) < 0.7) / 0.7)


def without_last_key(problem):
    return replace(problem, visible=problem.visible & (torch.arange(75, device=problem.Q.device) < 74))


MISTAKES = {
    "no dropout factor": (lambda p: replace(p, Z=p.Z * 0.7), "O dQ dK dV dB"),
    "another dropout mask": (lambda p: replace(p, Z=p.Z.roll(1, -1)), "O dQ dK dV dB"),
    "the last key dropped": (without_last_key, "O L dQ dK dV dB"),
    "a scaled bias": (lambda p: replace(p, B=p.B * p.tau), "O L dQ dK dV dB"),
    "no gradient through the logsumexp": (lambda p: replace(p, dL=None), "dQ dK dB"),
}


@each_dtype
@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_bound_accepts_rounding_and_rejects_a_mistake_in_each_result(dtype, mistake):
    problem, (mistaken, affected) = loaded_problem(dtype), MISTAKES[mistake]
    problem.assert_within_bounds({name: X.to(dtype) for name, X in problem.plain().items() if name != "L"})
    wrong = mistaken(problem).plain()
    for name in affected.split():
        with pytest.raises(AssertionError, match=f"{name} is wrong"):
            problem.assert_within_bounds({name: wrong[name]})


@each_dtype
def test_the_rms_rule_rejects_three_percent_on_a_long_row(dtype):
    problem, _ = AttentionCase(L=16, S=2049, dtype=dtype, pattern="normal").build()
    for name, result in problem.plain().items():
        problem.assert_as_accurate_as_pytorch({name: result.to(dtype)})
        with pytest.raises(AssertionError, match="RMS error"):
            problem.assert_as_accurate_as_pytorch({name: 1.03 * result})


def share_of(strategy, *conditions):
    """For each condition, the share of 300 draws that meet it."""
    examples = []
    settings(max_examples=300)(given(strategy)(lambda example: examples.append(example)))()
    return [np.mean([condition(example) for example in examples]) for condition in conditions]


def has_late_maximum(x):
    return len(x) > 8 and x[len(x) // 2 :].max() > x[: len(x) // 2].max() + 3 > -np.inf


def test_the_strategies_often_draw_the_hard_rows():
    finite, late, *others = share_of(
        logits(),
        lambda x: np.isfinite(x).any(),
        has_late_maximum,
        lambda x: np.isneginf(x[0]),
        lambda x: abs(x.max()) > 89,
        lambda x: (x == x.max()).sum() > 1,
    )
    assert finite == 1 and late > 0.1 and min(others) > 0.02
    assert share_of(attention_inputs(), lambda inputs: has_late_maximum(inputs.K @ inputs.Q[0]))[0] > 0.1
