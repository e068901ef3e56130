"""The float mode, feature by feature, against PyTorch or numbers worked out by other means."""

import threading
from typing import NamedTuple

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

from paper2kernel.simulator import OutOfBounds, SimulationError, Unsupported, compile_for, simulate


@triton.jit
def apply(X, Y, F: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(Y + i, F(tl.load(X + i)))


def applied(function, x, dtype=None):
    y = torch.empty_like(x, dtype=dtype)
    with simulate():
        apply[(1,)](x, y, function, len(x))
    return y


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


@triton.jit
def square_plus_self(x):
    return x * x + x


@triton.jit
def same(x):
    return x


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_every_operation_and_cast_rounds_to_its_own_type(dtype):
    x = normal(256, dtype=dtype)
    assert torch.equal(applied(square_plus_self, x), x * x + x)
    assert torch.equal(applied(same, normal(256), dtype), normal(256).to(dtype))


@triton.jit
def integer_mix(x):
    u = x.to(tl.uint32, bitcast=True)
    return x // 3 + x % 3 + (x >> 1) + (u >> 28).to(tl.int32) + (u > 5) + tl.umulhi(u, u).to(tl.int32) + x * 2**30


def test_integers_truncate_and_wrap():
    def expected(x):
        u, quotient = x % 2**32, int(x / 3)
        total = quotient + (x - 3 * quotient) + (x >> 1) + (u >> 28) + (u > 5) + (u * u >> 32) + x * 2**30
        return (total + 2**31) % 2**32 - 2**31

    x = [-7, -1, 0, 1, 7, 2**31 - 1, -(2**31), 12345]
    assert applied(integer_mix, torch.tensor(x, dtype=torch.int32)).tolist() == list(map(expected, x))


@triton.jit
def sort(x):
    return tl.sort(x, descending=True)


@triton.jit
def suffix_sums(x):
    return tl.cumsum(x, 0, reverse=True)


@triton.jit
def argmax(x):
    return x * 0 + tl.argmax(x, 0)


@triton.jit
def swap_pairs(x):
    even, odd = tl.split(tl.reshape(x, (8, 2)))
    return tl.interleave(odd, even)


@triton.jit
def transpose(x):
    return tl.reshape(tl.permute(tl.reshape(x, (2, 2, 4)), (2, 0, 1)), (16,))


@triton.jit
def functions(x):
    return tl.fma(libdevice.tanh(x), tl.rsqrt(tl.abs(x) + 1), tl.clamp(tl.erf(x), -0.5, 0.5)) + x.to(tl.int32)


@triton.jit
def halve_until_small(x):
    while tl.max(x, 0) > 0.1:
        x = unless_tiny(x)
    return x


@triton.jit
def unless_tiny(x):
    if tl.max(x, 0) < 1e-9:
        return x
    return x / 2


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (sort, lambda x: x.sort(descending=True).values),
        (suffix_sums, lambda x: x.flip(0).cumsum(0).flip(0)),
        (argmax, lambda x: x * 0 + x.argmax()),
        (swap_pairs, lambda x: x.view(8, 2).flip(1).flatten()),
        (transpose, lambda x: x.view(2, 2, 4).permute(2, 0, 1).flatten()),
        (functions, lambda x: x.tanh() * (x.abs() + 1).rsqrt() + x.erf().clamp(-0.5, 0.5) + x.trunc()),
        (halve_until_small, lambda x: x / 2 ** (x.max() / 0.1).log2().ceil()),
    ],
    ids=lambda function: function.__name__,
)
def test_tensor_functions(function, expected):
    torch.testing.assert_close(applied(function, normal(16)), expected(normal(16)))


@triton.jit
def two_maxima(x):
    return tl.maximum(x, 1.0) + tl.where(tl.maximum(x, 1.0, propagate_nan=tl.PropagateNan.ALL) != 1.0, 10, 0)


def test_a_maximum_ignores_nan_unless_told_otherwise():
    assert applied(two_maxima, torch.tensor([torch.nan, 0.0])).tolist() == [11, 1]


@triton.jit
def philox(x):
    return tl.randint(0, x)


def test_philox_gives_its_published_test_vector():
    """Random123's known answer for Philox4x32-10 with a zero counter and key."""
    assert applied(philox, torch.zeros(2, dtype=torch.int32)).tolist() == [0x6627E8D5] * 2


@triton.jit
def product(A, B, C, PRECISION: tl.constexpr):
    tile = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    b = tl.make_tensor_descriptor(B, [16, 16], [16, 1], [16, 16])
    tl.store(C + tile, tl.dot(A.load([0, 0]), b.load([0, 0]).T, input_precision=PRECISION))


@pytest.mark.parametrize(
    ("dtype", "precision", "low", "high"),
    [(torch.float32, "ieee", 0, 1e-5), (torch.float32, "tf32", 1e-3, 1e-1), (torch.bfloat16, "ieee", 0, 1e-5)],
)
def test_dot_through_tensor_descriptors(dtype, precision, low, high):
    a, b, c = normal(10, 16, dtype=dtype), normal(16, 16, dtype=dtype), torch.empty(16, 16)
    with simulate():
        product[(1,)](TensorDescriptor.from_tensor(a, [16, 16]), b, c, precision)
    assert low <= (c[:10] - a.double() @ b.double().T).abs().max() < high
    assert not c[10:].any()


class Rows(NamedTuple):
    pointer: object
    strides: object
    keep: object
    factor: object


@triton.jit
def add_rows(rows, Total, Tickets, n, negate):
    row = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
    if row >= n:
        return
    tl.assume(row >= 0)
    i = tl.arange(0, 4)
    x = tl.load(rows.pointer + row * rows.strides[0] + i * rows.strides[1], eviction_policy="evict_first")
    if rows.keep is not None:
        x = tl.where(tl.load(rows.keep + i), x, 0)
    tl.debug_barrier()
    tl.atomic_add(Total + i // 2, (-x if negate else x) * rows.factor)
    tl.store(Tickets + 1 + row, tl.atomic_add(Tickets, 1))


@pytest.mark.parametrize("keep", [None, torch.tensor([True, False, True, True])])
@pytest.mark.parametrize("x", [normal(5, 4), normal(4, 5).T, normal(4).expand(5, 4), normal(8).unfold(0, 4, 1)])
def test_tuples_grids_views_and_atomics(x, keep):
    total, tickets = torch.zeros(2), torch.zeros(6, dtype=torch.int32)
    with simulate():
        add_rows[(2, 3)](Rows(x, x.stride(), keep, tl.constexpr(3)), total, tickets, 5, True)
    torch.testing.assert_close(total, -3 * (x if keep is None else x * keep).sum(0).view(2, 2).sum(1))
    assert tickets.tolist() == [5, 0, 1, 2, 3, 4]


@triton.jit
def copy_rows(X, Y, stride, n, WIDE: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) if WIDE else tl.program_id(0)
    i = tl.arange(0, 4)
    tl.store(Y + row * 4 + i, tl.load(X + row * stride + i, i < n))


def test_padding_between_rows_is_out_of_bounds():
    with simulate(), pytest.raises(OutOfBounds, match=r"(?s)offset 3 .* of X.*program \(0, 0, 0\).*tl\.load\(X") as e:
        copy_rows[(2,)](normal(2, 8)[:, :3], torch.empty(2, 4), 8, 4, False)
    assert e.value.location.file == __file__


def test_a_masked_lane_with_no_other_is_undefined():
    y = torch.zeros(1, 4)
    with simulate():
        copy_rows[(1,)](normal(1, 3), y, 3, 3, False)
    assert y.isnan().tolist() == [[False, False, False, True]]


def test_offsets_past_int32_wrap_unless_widened():
    x, y = torch.empty(2**31 + 4, dtype=torch.int8).as_strided((3, 4), (2**30, 1)), torch.empty(3, 4, dtype=torch.int8)
    x.copy_(torch.arange(12).view(3, 4))
    with simulate():
        copy_rows[(3,)](x, y, 2**30, 4, True)
        assert torch.equal(x, y)
        with pytest.raises(OutOfBounds, match="offset -2147483648"):
            copy_rows[(3,)](x, y, 2**30, 4, False)


@triton.jit
def widen(Y, n):
    tl.store(Y, n.to(tl.int64))


def test_what_a_real_launch_refuses_is_refused():
    y = torch.zeros(1)
    with simulate():
        widen[(1,)](y, 2)
        with pytest.raises(triton.CompilationError):
            widen[(1,)](y, 1)  # 1 becomes a Python int, which has no `to`
        with pytest.raises(SimulationError, match="65535"):
            widen[(1, 65_536)](y, 2)
        widen[(1,)](y, 2, num_warps=8)
        with pytest.raises(AssertionError, match="power of 2"):
            widen[(1,)](y, 2, num_warps=9)
        with pytest.raises(KeyError, match="num_wraps"):
            widen[(1,)](y, 2, num_wraps=4)


@triton.jit
def assembly(x):
    return tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [x], tl.float32, True, 1)


def test_an_unknown_operation_is_named():
    with pytest.raises(Unsupported, match=r"(?s)tt\.elementwise_inline_asm.*mov\.b32"):
        applied(assembly, normal(4))


def test_an_autotuned_kernel_runs_its_first_configuration():
    tuned = triton.autotune([triton.Config({"N": 2}), triton.Config({"N": 4})], key=[])(apply)
    y = torch.zeros(4)
    with simulate():
        tuned[(1,)](torch.ones(4), y, same)
    assert y.tolist() == [1, 1, 0, 0]


STEP = tl.constexpr(1.0)


def test_a_global_that_has_changed_is_an_error_as_on_a_gpu(monkeypatch):
    @triton.jit
    def fill(Y):
        tl.store(Y, STEP)

    with simulate():
        fill[(1,)](y := torch.zeros(1))
        monkeypatch.setitem(globals(), "STEP", tl.constexpr(2.0))
        with pytest.raises(RuntimeError, match="STEP has changed"):
            fill[(1,)](y)
    assert y.item() == 1


def test_other_threads_and_later_launches_are_left_alone(monkeypatch):
    seen = []
    monkeypatch.setattr(triton.JITFunction, "run", real := lambda *args, **kwargs: seen.append("real"))
    y = torch.zeros(1)
    with simulate():
        thread = threading.Thread(target=lambda: widen[(1,)](y, 2))
        thread.start()
        thread.join()
    assert (seen, y.item(), triton.JITFunction.run) == (["real"], 0, real)


@pytest.mark.parametrize(("target", "instruction"), [("sm_80", "mma.sync"), ("gfx942", "v_mfma")])
def test_compiling_for_an_absent_gpu(target, instruction):
    a = normal(16, 16, dtype=torch.float16)
    descriptor = TensorDescriptor.from_tensor(a, [16, 16])
    (kernel,) = compile_for(target, lambda: product[(1,)](descriptor, a, torch.empty(16, 16), "ieee"))
    assert instruction in kernel.assembly
    assert (kernel.shared_memory > 0, kernel.registers > 0, kernel.spills) == (True, True, 0)
