"""`ops` under torch.func: reverse mode and vmap are right, and any other derivative is an error and never zeros."""

from functools import partial

import pytest
import torch
from torch import func
from torch.autograd import forward_ad
from torch.nn.functional import scaled_dot_product_attention as sdpa

from paper2kernel import ops
from paper2kernel.simulator import trace
from paper2kernel.testing import device

pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")  # vmap's loop over an op with no rule


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device())


def assert_close(actual, expected):
    """Two fp32 computations of numbers near 1."""
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


def plain_attention(q, k, v, mask=None):
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    return scores.softmax(-1) @ v


def packed(x):
    offsets = torch.tensor([0, 1, 3], device=x.device)
    return ops.flash_attention_packed(*[x[:, None]] * 3, offsets, offsets, 2, 2)[:, 0]


PAIRS = {  # ours and PyTorch's, of a (3, 8) matrix
    "softmax": (partial(ops.softmax, dim=0), partial(torch.softmax, dim=0)),
    "log_softmax": (ops.log_softmax, partial(torch.log_softmax, dim=-1)),
    "logsumexp": (ops.logsumexp, partial(torch.logsumexp, dim=-1)),
    "topk": (lambda x: ops.softmax_topk(x, 2)[0], lambda x: x.softmax(-1).topk(2).values),
    "flash": (lambda x: ops.flash_attention(x, x.cos(), x), lambda x: plain_attention(x, x.cos(), x)),
    "chunked": (lambda x: ops.memory_efficient_attention(x, x.cos(), x), lambda x: plain_attention(x, x.cos(), x)),
    "packed": (packed, lambda x: torch.cat([plain_attention(part, part, part) for part in (x[:1], x[1:])])),
}
each_pair = pytest.mark.parametrize(("ours", "theirs"), PAIRS.values(), ids=PAIRS)


def loss(function):
    return lambda *args: function(*args).sin().sum()


def late_vjp(function, x):
    """The backward pass runs after the transform has ended."""
    y, pull_back = func.vjp(function, x)
    with torch.no_grad():
        return pull_back(y.cos())


def through_vmap(function, x):
    x = torch.stack([x, -x]).requires_grad_()
    return torch.autograd.grad(loss(func.vmap(function))(x), x)


def last_two(function):
    return lambda x: function(x).flatten()[-2:]


REVERSE = {
    "grad": lambda f, x: func.grad(loss(f))(x),
    "vjp": late_vjp,
    "jacrev": lambda f, x: func.jacrev(last_two(f))(x),
    "per-sample": lambda f, x: func.vmap(func.grad(loss(f)), in_dims=2)(torch.stack([x, -x], 2)),
    "nested vmap": lambda f, x: func.vmap(func.vmap(f, in_dims=1))(normal(2, 3, 2, 8)),
    "autograd of vmap": through_vmap,
    "vectorized jacobian": lambda f, x: torch.autograd.functional.jacobian(last_two(f), x, vectorize=True),
}


@each_pair
@pytest.mark.parametrize("transform", REVERSE.values(), ids=REVERSE)
def test_reverse_mode_and_vmap_are_right(transform, ours, theirs):
    assert_close(transform(ours, normal(3, 8)), transform(theirs, normal(3, 8)))


def dual(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager", fullgraph=True)


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


FORWARD = {
    "jvp": lambda f, x: func.jvp(f, (x,), (x,)),
    "jacfwd": lambda f, x: func.jacfwd(f)(x),
    "hessian": lambda f, x: func.hessian(loss(f))(x),
    "jvp of vmap": lambda f, x: func.jvp(func.vmap(f), (x[None],), (x[None],)),
    "jvp of vjp's input": lambda f, x: func.jvp(func.vjp(f, x)[1], (f(x),), (f(x),)),
    "dual": dual,
    "dual through grad": lambda f, x: dual(func.grad(loss(f)), x),
}


@each_pair
@pytest.mark.parametrize("transform", FORWARD.values(), ids=FORWARD)
def test_forward_mode_is_an_error(transform, ours, theirs):
    with pytest.raises(NotImplementedError, match="does not support forward mode"):
        transform(ours, normal(3, 8))


@pytest.mark.parametrize("name", ["softmax", "flash"])
def test_forward_mode_is_an_error_in_a_compiled_or_exported_graph(name):
    ours, x = PAIRS[name][0], normal(3, 8)
    with pytest.raises(RuntimeError, match="does not support forward mode"):
        compiled(partial(FORWARD["jvp"], ours))(x)
    with pytest.raises(NotImplementedError, match="does not support forward mode"):
        FORWARD["jvp"](torch.export.export(Calling(ours), (x,)).module(), x)


@each_pair
def test_forward_mode_passes_over_a_call_without_tangents(ours, theirs):
    x, one = normal(3, 8), torch.ones((), device=device())
    assert_close(func.jvp(lambda c: c * ours(x), (one,), (one,))[1], theirs(x))


@each_pair
def test_a_gradient_of_a_gradient_is_an_error(ours, theirs):
    with pytest.raises(RuntimeError, match="does not support double backward"):
        func.grad(loss(func.grad(lambda x: ours(x).sum())))(normal(3, 8))


@pytest.mark.parametrize("name", ["logsumexp", "flash"])
def test_per_sample_gradients_compile_to_one_graph(name):
    ours, theirs = (func.vmap(func.grad(loss(function))) for function in PAIRS[name])
    assert_close(compiled(ours)(normal(2, 3, 8)), theirs(normal(2, 3, 8)))


@pytest.mark.parametrize("axes", [(0, 0, 0, 0), (1, None, None, None), (None, 4, None, None), (None, None, None, 2)])
@pytest.mark.parametrize(("B", "bias_B"), [(1, 1), (2, 1), (2, 2)])
def test_each_input_may_be_shared_or_have_samples_and_gets_a_gradient_for_each(axes, B, bias_B):
    shapes = [(B, 2, 3, 8), (B, 1, 5, 8), (B, 1, 5, 4), (bias_B, 1, 3, 5)]
    inputs = [normal(3, *shape, seed=seed) for seed, shape in enumerate(shapes)]
    inputs = [x[0] if axis is None else x.movedim(0, axis) for x, axis in zip(inputs, axes, strict=True)]
    ours, theirs = (func.vmap(func.grad(loss(f), (0, 1, 2, 3)), axes) for f in (ops.flash_attention, plain_attention))
    assert_close(ours(*inputs), theirs(*inputs))


@pytest.mark.parametrize("axis", [None, 1])
def test_samples_with_lengths_and_block_masks_share_one_launch(axis):
    def attention(x, lengths, blocks):
        return ops.flash_attention(x, x, x, key_lengths=lengths, block_mask=blocks, block_size=(16, 16))

    x, lengths = normal(3, 1, 1, 20, 8), torch.tensor([[18, 3, 20]], device=device())
    lengths, blocks = lengths if axis else lengths[:, 0], normal(3, 2, 2) > -0.5
    each = [attention(x[n], lengths[:, n] if axis else lengths, blocks[n]) for n in range(3)]
    together = func.vmap(attention, (0, axis, 0))
    assert_close(together(x, lengths, blocks), torch.stack(each))
    launches = trace(lambda: together(x.cpu(), lengths.cpu(), blocks.cpu())).launches
    assert [launch.kernel for launch in launches] == ["list_kernel", "forward_kernel"]


def test_each_sample_may_be_packed_in_its_own_way():
    def attention(offsets):
        return ops.flash_attention_packed(x, x, x, offsets, offsets, 5, 5)

    x, offsets = normal(5, 1, 8), torch.tensor([[0, 0], [1, 3], [5, 5]], device=device())
    assert_close(func.vmap(attention, 1)(offsets), torch.stack([attention(column) for column in offsets.T]))


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_dropout_follows_vmaps_randomness_in_both_passes(randomness):
    def total(v):  # with V = I the output is the matrix of dropped weights, and dV has its column sums
        weights = ops.flash_attention(x, x, v, dropout_p=0.5)
        return weights.sum(), weights

    x, identities = normal(8, 8), torch.eye(8, device=device()).expand(2, 8, 8)
    dv, weights = func.vmap(func.grad(total, has_aux=True), randomness=randomness)(identities)
    assert torch.equal(*weights) == (randomness == "same")
    assert_close(dv[..., 0], weights.sum(1))
    with pytest.raises(RuntimeError, match="randomness"):
        func.vmap(total)(identities)


def test_vmap_over_no_samples():
    assert func.vmap(func.grad(loss(PAIRS["flash"][0])))(normal(0, 3, 8)).shape == (0, 3, 8)
    with pytest.raises(ValueError, match="at least one sample"):
        func.vmap(packed)(normal(0, 3, 8))


def test_per_sample_gradients_of_a_layers_parameters(monkeypatch):
    """PyTorch's own encoder layer, with our attention in the place of its own."""
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(16, 2, 16, dropout=0.0, batch_first=True, device=device())
    tokens = normal(3, 1, 5, 16)
    expected = [torch.autograd.grad(loss(layer)(sample), list(layer.parameters())) for sample in tokens]
    monkeypatch.setattr(torch.nn.functional, sdpa.__name__, ops.flash_attention)
    gradients = func.vmap(func.grad(loss(partial(func.functional_call, layer))), (None, 0))
    found = gradients(dict(layer.named_parameters()), tokens)
    assert_close(list(found.values()), [torch.stack(each) for each in zip(*expected, strict=True)])
