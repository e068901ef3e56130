"""The softmax family as drop-ins for PyTorch's functions: shapes, special values, conventions and bad input."""

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device, nan_filled_buffers
from paper2kernel.testing.compare import as_float64

INF, NAN = torch.inf, torch.nan

PEERS = {ops.softmax: torch.softmax, ops.log_softmax: torch.log_softmax, ops.logsumexp: torch.logsumexp}


def top_three(x, dim=-1):
    return ops.softmax_topk(x, 3)[0]


def safe(x, dim):
    return ops.softmax(x, dim, kernel="safe")


def online(x, dim):
    return ops.softmax(x, dim, kernel="online")


def peer_of(function):
    return (
        (lambda x, dim: x.softmax(-1).topk(3).values) if function is top_three else PEERS.get(function, torch.softmax)
    )


def each(*functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.__name__)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device())


def both_passes(function, x, dim=-1):
    """The output, and the gradient for an incoming gradient whose axes are stored in reverse."""
    x = x.detach().requires_grad_()
    y = function(x, dim)
    dy = normal(*y.shape[::-1], seed=1).permute(tuple(reversed(range(y.ndim)))).to(y.dtype)
    return y, *torch.autograd.grad(y, x, dy)


def assert_as_pytorch(function, x, dim=-1):
    """For float32 inputs of ordinary size. The properties of the paper apply the sharp bounds."""
    with nan_filled_buffers():
        ours = both_passes(function, x, dim)
    for actual, expected in zip(ours, both_passes(peer_of(function), x.double(), dim), strict=True):
        assert actual.dtype == x.dtype
        scale = np.abs(np.nan_to_num(as_float64(expected), posinf=0, neginf=0)).max(initial=0)
        assert_matches(actual, expected, bound=2.0**-21 * scale)


LAYOUTS = {
    "first axis": (lambda: normal(5, 3, 7), 0),
    "middle axis of five": (lambda: normal(2, 3, 5, 2, 3), -3),
    "transposed": (lambda: normal(7, 5).T, 1),
    "axes that do not collapse": (lambda: normal(2, 5, 3, 7).transpose(1, 2), -1),
    "sliced, at an odd offset": (lambda: normal(5, 24)[::2, 1:17], 1),
    "every other element": (lambda: normal(5, 14)[:, ::2], 1),
    "expanded rows": (lambda: normal(1, 7).expand(5, 7), 1),
    "expanded along the axis": (lambda: normal(5, 1).expand(5, 7), 1),
    "channels last": (lambda: normal(2, 5, 3, 3).to(memory_format=torch.channels_last), 1),
    "long rows of odd length": (lambda: normal(3, 50_257), 1),
    "one element a row": (lambda: normal(5, 1), 1),
    "a scalar": (lambda: normal(), -1),
    "no rows": (lambda: normal(0, 7), 1),
    "empty rows": (lambda: normal(5, 0), 1),
}


@each(*PEERS, online)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_axis_and_any_strides(function, layout):
    make, dim = LAYOUTS[layout]
    assert_as_pytorch(function, make(), dim)


@pytest.mark.parametrize("layout", ["transposed", "axes that do not collapse", "sliced, at an odd offset", "no rows"])
def test_topk_with_any_strides(layout):
    assert_as_pytorch(top_three, LAYOUTS[layout][0]())


def test_topk_of_nothing_and_of_a_scalar():
    x = normal(2, 5).requires_grad_()
    v, z = ops.softmax_topk(x, 0)
    assert v.shape == z.shape == (2, 0)
    assert not torch.autograd.grad(v.sum(), x)[0].any()
    assert [result.tolist() for result in ops.softmax_topk(normal(), 1)] == [1.0, 0]


def test_logsumexp_can_keep_its_axis():
    assert ops.logsumexp(normal(2, 3, 5), 1, keepdim=True).shape == (2, 1, 5)


@each(*PEERS, safe, online)
def test_infinities_and_nan_as_in_pytorch(function):
    rows = [[-INF, -INF, -INF], [0, INF, 1], [INF, INF, -INF], [0, NAN, 1], [NAN, INF, 1], [NAN] * 3, [-INF, 0, 1]]
    assert_as_pytorch(function, torch.tensor(rows, device=device()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_the_largest_finite_logits(dtype):
    big = torch.finfo(dtype).max
    x = torch.tensor([[big, -big, big, 0], [-big] * 4], dtype=dtype, device=device())
    assert ops.softmax(x).tolist() == [[0.5, 0, 0.5, 0], [0.25] * 4]
    assert ops.logsumexp(x).tolist() == [big, -big]


@each(*PEERS, safe, top_three)
def test_compiles_to_one_graph(function):
    compiled = torch.compile(
        function, fullgraph=True, dynamic=True, backend="inductor" if device() == "cuda" else "aot_eager"
    )
    for x in normal(3, 7), normal(5, 9):
        assert_matches(both_passes(compiled, x), both_passes(function, x), bound=2.0**-24)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("softmax", lambda x: (x.requires_grad_(), 0, "auto")),
        ("softmax", lambda x: (x.requires_grad_(), 0, "safe")),
        ("log_softmax", lambda x: (x.requires_grad_(), 1)),
        ("logsumexp", lambda x: (x.requires_grad_(), 1)),
        ("softmax_topk", lambda x: (x.requires_grad_(), 3)),
        ("softmax_backward", lambda x: (x, x, 1, False)),
        ("logsumexp_backward", lambda x: (x, x[:, 0], 1)),
    ],
)
def test_opcheck(name, arguments):
    report = torch.library.opcheck(getattr(torch.ops.paper2kernel, name), arguments(normal(7, 5).T))
    assert set(report.values()) == {"SUCCESS"}


@each(*PEERS, top_three)
def test_autocast_gives_the_dtype_that_pytorch_gives(function):
    x = normal(3, 7).bfloat16()
    with torch.autocast(device(), torch.bfloat16):
        assert function(x, -1).dtype == peer_of(function)(x, -1).dtype


@each(*PEERS, top_three)
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_changes_nothing(function, reentrant):
    x, copy = normal(3, 7).requires_grad_(), normal(3, 7).requires_grad_()
    function(x, -1).square().sum().backward()
    checkpoint(function, copy, -1, use_reentrant=reentrant).square().sum().backward()
    assert torch.equal(x.grad, copy.grad)


@each(*PEERS, top_three)
def test_double_backward_is_refused(function):
    x = normal(3, 7).requires_grad_()
    (dx,) = torch.autograd.grad(function(x, -1).square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="does not support double backward"):
        dx.square().sum().backward()


@pytest.mark.gpu
@each(*PEERS, top_three)
@pytest.mark.parametrize("V", [7, 200_001])
def test_a_cuda_graph_replays_on_new_values(function, V):
    x, dy = normal(3, V).requires_grad_(), function(normal(3, V), -1)

    def step():
        y = function(x, -1)
        return y.detach(), *torch.autograd.grad(y, x, dy)

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    with torch.cuda.graph(graph, stream=stream):
        replayed = step()
    x.detach().copy_(normal(3, V, seed=2))
    graph.replay()
    assert all(map(torch.equal, replayed, step()))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.softmax([1.0]), TypeError, "x must be a torch.Tensor"),
        (lambda x: ops.softmax(x.double()), TypeError, "x must be float32, float16 or bfloat16"),
        (lambda x: ops.log_softmax(x.long()), TypeError, "x must be float32, float16 or bfloat16"),
        (lambda x: ops.softmax(x.to_sparse()), TypeError, "dense"),
        (lambda x: ops.softmax(x, 2), ValueError, "dim must be from -2 to 1"),
        (lambda x: ops.log_softmax(x, -3), ValueError, "dim must be from -2 to 1"),
        (lambda x: ops.logsumexp(x, 0.5), TypeError, "dim must be an integer"),
        (lambda x: ops.softmax(x, kernel="naive"), ValueError, "kernel must be one of"),
        (lambda x: ops.softmax_topk(x, 2001), ValueError, "k must be from 0 to 2000"),
        (lambda x: ops.softmax_topk(x, -1), ValueError, "k must be from 0 to 2000"),
        (lambda x: ops.softmax_topk(x, 1025), ValueError, "k must be at most 1024"),
        (lambda x: ops.softmax_topk(x, 2.0), TypeError, "k must be an integer"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.zeros(2, 2000))
