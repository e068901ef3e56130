"""The softmax family takes the arguments of PyTorch's functions, and gives what they give."""

import pytest
import torch
import torch.nn.functional as F

from paper2kernel import ops
from paper2kernel.workspace.tests.engine.ops.test_transforms import normal

NORMALIZING = {
    "input": lambda f, x: f(input=x, dim=1),
    "x": lambda f, x: f(x=x, dim=1),
    "axis": lambda f, x: f(x, axis=0),
    "widening": lambda f, x: f(x.bfloat16(), -1, dtype=torch.float32),
    "narrowing": lambda f, x: f(x, -1, torch.float16),
    "from float64": lambda f, x: f(x.double(), -1, torch.float32),
    "from integers": lambda f, x: f((3 * x).long(), -1, torch.float32),
    "out": lambda f, x: f(x.detach(), 0, out=x.new_empty(0)),
    "out and dtype": lambda f, x: f(x.detach(), 0, torch.float16, out=x.new_empty(0).half()),
}
REDUCING = {
    "input": lambda f, x: f(input=x, dim=1, keepdim=True),
    "numpy's names": lambda f, x: f(x, axis=(0, 1), keepdims=True),
    "neighbours": lambda f, x: f(x, [1, 2]),
    "apart": lambda f, x: f(x, (-1, 0)),
    "apart and kept": lambda f, x: f(x[:, None], (3, 0), True),
    "all": lambda f, x: f(x, (2, 0, 1)),
    "none": lambda f, x: f(x, (), True),
    "a scalar": lambda f, x: f(x[0, 0, 0], (0,), True),
    "an empty axis": lambda f, x: f(x[:0], (0, 2)),
    "integers": lambda f, x: f((3 * x).int(), 1),
    "bools": lambda f, x: f(x > 0, 1),
    "out": lambda f, x: f(x.detach(), (0, 2), out=x.new_empty(0).half()),
}
CALLS = [(name, key, call) for name in ("softmax", "log_softmax") for key, call in NORMALIZING.items()]
CALLS += [("logsumexp", key, call) for key, call in REDUCING.items()]


@pytest.mark.parametrize(("name", "call"), [pytest.param(name, call, id=f"{name}-{key}") for name, key, call in CALLS])
def test_as_pytorch(name, call):
    x = normal(2, 3, 5).requires_grad_()
    ours, theirs = (call(getattr(module, name), x) for module in (ops, torch))
    tolerance = 8 * torch.finfo(theirs.dtype).eps
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    assert ours.requires_grad == theirs.requires_grad
    if ours.requires_grad:
        gradients = [torch.autograd.grad(y, x, normal(*y.shape, seed=1).to(y.dtype)) for y in (ours, theirs)]
        torch.testing.assert_close(*gradients, rtol=tolerance, atol=tolerance)


def test_out_is_returned_and_may_be_the_input_or_a_view():
    x = normal(4, 6)
    expected, untouched, view = x[:, ::2].softmax(0), x[:, 1::2].clone(), x[:, ::2]
    assert ops.softmax(view, 0, out=view) is view
    torch.testing.assert_close(x[:, ::2], expected)
    assert torch.equal(x[:, 1::2], untouched)


def test_topk_takes_the_same_names():
    x = normal(2, 5).half()
    torch.testing.assert_close(ops.softmax_topk(input=x, k=2, dtype=torch.float32), tuple(x.float().softmax(1).topk(2)))


@pytest.mark.parametrize(("name", "module"), [("softmax", torch.nn.Softmax), ("log_softmax", torch.nn.LogSoftmax)])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4)])
def test_in_the_place_of_torchs_functional(monkeypatch, name, module, shape):
    with pytest.warns(UserWarning, match="Implicit dimension"):
        expected = module()(normal(*shape))
    monkeypatch.setattr(F, name, getattr(ops, name))
    with pytest.warns(UserWarning, match="dim=None is deprecated"):
        torch.testing.assert_close(module()(normal(*shape)), expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.softmax(x=x, input=x), TypeError, "both x and input"),
        (lambda x: ops.softmax(x, -1, axis=0), TypeError, "multiple values for argument 'dim'"),
        (lambda x: ops.softmax(x, temperature=2), TypeError, "unexpected keyword argument 'temperature'"),
        (lambda x: ops.softmax(x, (0, 1)), TypeError, "dim must be an integer"),
        (lambda x: ops.softmax(x, dtype=torch.float64), TypeError, "dtype must be None, torch.float32"),
        (lambda x: ops.softmax([1.0], dtype=torch.float32), TypeError, "x must be a torch.Tensor"),
        (lambda x: ops.softmax(x, out=x.half()), TypeError, "out must have the result's dtype"),
        (lambda x: ops.log_softmax(x, out=x.to("meta")), ValueError, "out must be on x's device"),
        (lambda x: ops.logsumexp(x, out=x.long()), TypeError, "out must be float32, float16 or bfloat16"),
        (lambda x: ops.logsumexp(x.requires_grad_(), out=x.detach()), ValueError, "when a gradient is needed"),
        (lambda x: ops.logsumexp(x, (0, -2)), ValueError, "must not name an axis twice"),
        (lambda x: ops.logsumexp(x, (0, 2)), ValueError, "dim must be from -2 to 1"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.zeros(2, 3))
