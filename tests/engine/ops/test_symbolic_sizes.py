"""One compiled or exported graph serves every size, on each path through the checks of the arguments."""

import pytest
import torch
from torch.export import Dim
from torch.nn.attention.bias import causal_lower_right, causal_upper_left
from torch.nn.functional import scaled_dot_product_attention as sdpa

from paper2kernel import ops
from paper2kernel.testing import device
from paper2kernel.workspace.tests.engine.ops.test_transforms import Calling, assert_close, normal

SIZES = [{"B": 3, "L": 5, "S": 7, "H": 4}, {"B": 6, "L": 9, "S": 19, "H": 4}]


def packed(q, k, B):
    query_offsets, key_offsets = (
        torch.arange(B.shape[0] + 1, device=x.device) * x.shape[0] // B.shape[0] for x in (q, k)
    )
    return ops.flash_attention_packed(q, k, k, query_offsets, key_offsets, q.shape[0] - 1, 12)


CALLS = {  # a function, and its arguments' axes
    "two axes": (ops.flash_attention, "L8 S8 S8"),
    "three axes": (ops.flash_attention, "BL8 BS8 BS8"),
    "five axes and a mask": (ops.flash_attention, "B2HL8 B1HS8 B1HS8 B11LS"),
    "shared keys": (ops.memory_efficient_attention, "BHL8 S8 1HS8"),
    "grouped heads": (lambda *x: ops.flash_attention(*x, enable_gqa=True), "HL8 2S8 HS8"),
    "lengths": (lambda q, k, n: ops.flash_attention(q, k, k, key_lengths=(n * 9).int().abs()), "B21L8 B21S8 B2"),
    "packed": (packed, "LH8 SH8 B"),
    "several axes": (lambda x: ops.logsumexp(x, (0, 2), True), "BLS"),
    "topk": (lambda x: ops.softmax_topk(x, 2)[0], "BS"),
    "a cast": (lambda x: ops.log_softmax(input=x.half(), axis=0, dtype=torch.float32), "BS"),
}
each_call = pytest.mark.parametrize(("function", "axes"), CALLS.values(), ids=CALLS)


def arguments(axes, sizes):
    return [normal(*[int(sizes.get(a, a)) for a in word], seed=n) for n, word in enumerate(axes.split())]


@each_call
def test_compiles_once(function, axes):
    torch.compiler.reset()
    compiled = torch.compile(lambda *x: function(*x), fullgraph=True, dynamic=True, backend="aot_eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        for sizes in SIZES:
            assert_close(compiled(*arguments(axes, sizes)), function(*arguments(axes, sizes)))


@each_call
@pytest.mark.parametrize("strict", [False, True])
def test_exports(function, axes, strict):
    dims = {name: Dim(name, min=3) for name in "BLS"}
    shapes = tuple({n: dims[a] for n, a in enumerate(word) if a in dims} for word in axes.split())
    example, other = (tuple(arguments(axes, sizes)) for sizes in SIZES)
    exported = torch.export.export(Calling(function), example, dynamic_shapes=(shapes,), strict=strict)
    assert_close(exported.module()(*other), function(*other))


def test_a_length_that_depends_on_data():
    def attention(q, k):
        kept = k[k[:, 0] > 0]
        return ops.flash_attention(q, kept, kept)

    q, k = arguments("L8 S8", SIZES[0])
    assert_close(torch.export.export(Calling(attention), (q, k)).module()(q, -k), attention(q, -k))


def test_a_longest_sequence_that_depends_on_data():
    def attention(x, offsets):
        longest = offsets.diff().max().item()
        return ops.flash_attention_packed(x, x, x, offsets, offsets, longest, longest)

    x, (example, other) = normal(7, 2, 8), torch.tensor([[0, 3, 7], [0, 6, 7]], device=device())
    assert_close(torch.export.export(Calling(attention), (x, example)).module()(x, other), attention(x, other))


@pytest.mark.parametrize("attention", [ops.flash_attention, ops.memory_efficient_attention])
@pytest.mark.parametrize("bias", [causal_lower_right, causal_upper_left])
@pytest.mark.parametrize(("L", "S"), [(2, 5), (5, 5), (5, 2)])
@pytest.mark.filterwarnings("ignore:Lower right causal bias")
def test_torchs_causal_biases(attention, bias, L, S):
    q, k, v = arguments("12L8 12S8 12S8", {"L": L, "S": S})
    assert_close(attention(q, k, v, bias(L, S)), sdpa(q, k, v, bias(L, S)._materialize(device())))


def test_a_causal_bias_compiles_to_one_graph():
    (q, k), bias = arguments("12L8 12S8", SIZES[0]), causal_lower_right(5, 7)
    compiled = torch.compile(lambda *x: ops.flash_attention(*x), fullgraph=True, backend="aot_eager")
    assert_close(compiled(q, k, k, bias), sdpa(q, k, k, bias))
