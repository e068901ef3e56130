"""The minimal kernels, and the steps that climb from them: exact, accurate, and fit to be lifted out."""

import ast
import importlib.util
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from paper2kernel.simulator import Scalar, compile_for, simulate, verify
from paper2kernel.workspace.impl.flash_attention import climb, minimal
from paper2kernel.workspace.ops.devices import device_of
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, fewer_examples, run_attention, variations
from paper2kernel.workspace.tests.engine.ops.cards import CARDS
from paper2kernel.workspace.tests.flash_attention.exact_formulas import one_head

FORWARD, BACKWARD = "flash_attention.minimal_forward", "flash_attention.minimal_backward"

# (heads, N, Br, Bc, causal): one row, ragged ends, and tiles that the diagonal cuts, misses and leaves whole.
SMALL = [(1, 1, 2, 4, False), (1, 5, 2, 4, False), (2, 3, 2, 4, True), (1, 7, 2, 4, True), (1, 6, 4, 2, True)]
SHAPES = "N = 1, 3, 5, 6, 7; d = 2; tiles 2×4 and 4×2; two heads; causal"

# Each of these is one compiled variant of the three kernels, and every test on the GPU shares them.
VARIANTS = {
    "fp32": AttentionCase(L=75, S=75, E=16, heads=2),
    "bf16": AttentionCase(L=139, S=139, E=64, batch=(2,), dtype=torch.bfloat16),
    "bf16-causal": AttentionCase(L=139, S=139, E=32, dtype=torch.bfloat16, causal="top_left"),
    "fp16-causal": AttentionCase(L=139, S=139, E=128, dtype=torch.float16, causal="top_left"),
}
each_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def derived(Q, K, V, dO, tau, *, causal, names):
    """What the derivation's terms give for each head."""
    _, heads, N, _ = Q.shape
    ones = np.ones((N, N), int)
    plain = {"dL": None, "B": 0 * ones, "A": (np.tril(ones) if causal else ones) == 1, "Z": ones, "sink": None}
    each = [
        one_head(Q[0, h], K[0, h], V[0, h], dO[0, h], **plain, scale=tau, cap=None, gradients="dQ" in names)
        for h in range(heads)
    ]
    return tuple(np.stack([head[name] for head in each])[None] for name in names)


def require(launcher, names, heads, N, causal, d=2, dtype=torch.float32, mode="exact"):
    inputs = [torch.zeros(1, heads, N, d, dtype=dtype) for _ in range(4)]
    verify(launcher, partial(derived, causal=causal, names=names), *inputs, Scalar(0.7), mode=mode).require()


def forward(Q, K, V, dO, tau, *, how):
    return minimal.forward(Q, K, V, tau, *how)


def backward(Q, K, V, dO, tau, *, how):
    return minimal.backward(Q, K, V, *minimal.forward(Q, K, V, tau, *how), dO, tau, *how)


def climbing(Q, K, V, dO, tau, *, how):
    return climb.forward(Q, K, V, tau, *how)


@pytest.mark.claim(FORWARD, kind="kernel")
def test_the_forward_kernel_for_all_real_inputs(record_property):
    for heads, N, Br, Bc, causal in SMALL:
        require(partial(forward, how=(causal, Br, Bc)), "OL", heads, N, causal)
    record_property("detail", SHAPES)


@pytest.mark.claim(BACKWARD, kind="kernel")
def test_the_backward_kernels_for_all_real_inputs(record_property):
    for heads, N, Br, Bc, causal in SMALL:
        require(partial(backward, how=(causal, Br, Bc)), ("dQ", "dK", "dV"), heads, N, causal)
    record_property("detail", SHAPES)


@pytest.mark.claim("flash_attention.climb", kind="kernel")
def test_each_step_of_the_climb_for_all_real_inputs(record_property):
    small = [step._replace(Br=step.Br // 32, Bc=step.Bc // 32) for step in climb.STEPS.values()]
    for step in small:
        require(partial(climbing, how=(True, step)), "OL", 2, 5, causal=True)
    require(partial(climbing, how=(False, small[-1])), "OL", 1, 5, causal=False)
    record_property("detail", "N = 5; d = 2; tiles 2×2 and 4×2; two heads; causal, and the last step also without")


@pytest.mark.claim(FORWARD, BACKWARD)
def test_the_shipped_tiles_in_a_finite_field(record_property):
    for launcher, names in (forward, "OL"), (backward, ("dQ", "dK", "dV")):
        require(partial(launcher, how=(True, 64, 64)), names, 1, 139, True, 32, torch.bfloat16, "field")
    record_property("detail", "randomised test without rounding at N = 139, with the tiles that we ship")


def run(case, module=minimal):
    problem, _ = case.build()
    with device_of(problem.Q):
        return problem, run_attention(module.attention, problem, causal=bool(case.causal))


@pytest.mark.claim(FORWARD, BACKWARD)
@each_variant
@fewer_examples(4)
@given(data=st.data())
def test_every_result_is_within_the_bound_on_rounding(variant, data):
    case = data.draw(variations(variant))
    problem, results = run(replace(case, S=case.L))
    problem.assert_within_bounds(results)


@pytest.mark.claim(FORWARD, BACKWARD)
@each_variant
def test_as_accurate_as_pytorch(variant):
    problem, results = run(replace(variant, pattern="normal"))
    problem.assert_as_accurate_as_pytorch(results)


@pytest.mark.parametrize("layout", ["heads_last", "padded", "columns"])
def test_inputs_and_the_incoming_gradient_may_have_any_strides(layout):
    problem, results = run(replace(VARIANTS["fp32"], layout=layout))
    problem.assert_within_bounds(results)


def test_a_copy_of_the_file_needs_only_torch_and_triton(tmp_path):
    copy = Path(shutil.copy(minimal.__file__, tmp_path / "lifted.py"))
    nodes = list(ast.walk(ast.parse(copy.read_text(encoding="utf-8"))))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {"." * node.level + (node.module or "") for node in nodes if isinstance(node, ast.ImportFrom)}
    assert imported == {"typing", "torch", "triton", "triton.language"}

    spec = importlib.util.spec_from_file_location("lifted", copy)
    spec.loader.exec_module(lifted := importlib.util.module_from_spec(spec))
    problem, results = run(VARIANTS["fp32"], lifted)
    problem.assert_within_bounds(results)


def blank(*shape, dtype=torch.float16, device="meta"):
    return torch.empty(shape, dtype=dtype, device=device)


@pytest.mark.parametrize(
    ("Q", "K", "error", "words"),
    [
        (blank(2, 8, 16), None, ValueError, "one shape"),
        (blank(1, 1, 8, 16), blank(1, 1, 9, 16), ValueError, "one shape"),
        (blank(1, 1, 8, 16, dtype=torch.float64), None, TypeError, "float64"),
        (blank(1, 1, 8, 16), blank(1, 1, 8, 16, dtype=torch.bfloat16), TypeError, "must be all"),
        (blank(1, 1, 8, 16), blank(1, 1, 8, 16, device="cpu"), ValueError, "current GPU"),
        (blank(1, 1, 8, 48), None, ValueError, "not 48"),
        (blank(256, 256, 8, 16), None, ValueError, "below 65,536"),
        (blank(1, 1, 0, 16), None, ValueError, "at least one"),
        (blank(1, 16, 2**20, 128), None, ValueError, "fewer than 2³¹"),
    ],
)
def test_what_it_does_not_take_is_refused(Q, K, error, words):
    with pytest.raises(error, match=words):
        minimal.attention(Q, Q if K is None else K, Q)


def test_a_second_derivative_is_refused():
    Q = torch.randn(1, 1, 3, 16, requires_grad=True)
    with simulate():
        (dQ,) = torch.autograd.grad(minimal.attention(Q, Q, Q).square().sum(), Q, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        dQ.sum().backward()


EVERY = [(target, dtype) for target in CARDS for dtype in ("bfloat16", "float32")]


@pytest.mark.parametrize(
    ("target", "dtype"), EVERY if settings.get_current_profile_name() == "deep" else [("sm_90", "bfloat16")]
)
def test_the_widest_kernels_compile_and_fit(target, dtype):
    Q = torch.zeros(1, 1, 256, 128, dtype=getattr(torch, dtype), requires_grad=True)
    compiled = compile_for(target, lambda: minimal.attention(Q, Q, Q, causal=True).sum().backward())
    assert [launch.kernel for launch in compiled] == ["forward_kernel", "dq_kernel", "dkdv_kernel"]
    assert [launch for launch in compiled if launch.shared_memory > CARDS[target].shared_memory] == []
