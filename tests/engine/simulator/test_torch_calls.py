"""Each PyTorch operator that is followed on unknown numbers gives PyTorch's own results and gradients."""

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

from paper2kernel.simulator import Unsupported
from paper2kernel.simulator.following.calls import Calls
from paper2kernel.simulator.following.computed import COMPUTED
from paper2kernel.simulator.following.decomposed import DECOMPOSED
from paper2kernel.simulator.following.moved import MOVED
from paper2kernel.simulator.following.shadow import Shadow
from paper2kernel.simulator.following.undo import Undo
from paper2kernel.simulator.numbers.balls import Balls
from paper2kernel.simulator.numbers.reals import Reals
from paper2kernel.simulator.running.audit import Audit
from paper2kernel.workspace import root

I, J = torch.tensor([2, 0, 2]), torch.tensor([[3, 0], [1, 1], [0, 2]])
KEEP = torch.arange(12).view(3, 4) % 3 > 0

# x and y are 3 × 4, and p is between 0 and 1.
CALLS = """
[f(p) for f in (torch.exp, torch.exp2, torch.expm1, torch.log, torch.log2, torch.log10, torch.log1p, torch.sqrt)]
[f(p) for f in (torch.rsqrt, torch.sin, torch.cos, torch.tan, torch.asin, torch.atan, torch.sinh, torch.cosh)]
[f(p) for f in (torch.tanh, torch.asinh, torch.atanh, torch.erf, torch.erfc, torch.reciprocal, torch.logit)]
[f(3 * x) for f in (torch.abs, torch.neg, torch.floor, torch.ceil, torch.trunc, torch.round, torch.sign, torch.relu)]
[f(x, y) for f in (torch.maximum, torch.minimum, torch.fmax, torch.fmin, torch.hypot, torch.copysign, torch.logaddexp)]
[f(3 * x) for f in (F.silu, F.gelu, F.elu, F.leaky_relu, F.softplus, F.mish, F.glu, F.hardtanh, F.logsigmoid)]
[f(3 * x) for f in (F.hardsigmoid, F.hardswish, F.relu6, F.selu, torch.sigmoid)], F.gelu(x, approximate="tanh")
(p + 1).acosh(), x**3, x**-2, p**1.5, p**0.3, 2**x, p**y, 1 - x, x / p, x.div(p, rounding_mode="floor")
x.add(y, alpha=2), x.sub(y, alpha=2)
x.clamp(-0.5, 0.5), x.clamp(min=y), x.clamp_min(0), x.clamp_max(0), F.threshold(x, 0.1, 2.0), x.nan_to_num()
torch.where(x > y, x, 0.0), x.masked_fill((x <= 0) & ~(y >= 0) | (x == y), 2), (x < 0) * y, (x != y).sum(1)
(x > 0).logical_xor(y > 0), (x > 0).logical_not().logical_or(y > 0), x.isnan(), x.isinf(), (3 * x).long(), x.bool()
x.sum(), x.sum(0, True), x.mean((0, 1)), x.mean(-1), p.prod(1), x.amax(1), x.amin(0, True), x.max(), x.min()
x.max(1), x.min(0, True), x.argmax(), x.argmin(1), x.argmax(0, True), torch.max(x, y), x.sort(1, True), x.topk(2)
x.var(), x.std(1, correction=0), torch.var_mean(x, 0, keepdim=True), torch.std_mean(x, 1), x.cumsum(1), p.cumprod(0)
x.softmax(0), x.log_softmax(-1), x.logsumexp(1), x.norm(dim=1), x.norm(1), F.normalize(x), x[:, :3].trace()
x @ y.T, x @ y[0], x[0] @ y[0], x[None] @ y.T[None], F.linear(x, y, p[:, 0]), torch.einsum("ij,kj,k->ik", x, y, p[:, 0])
torch.baddbmm(p[None, :, :3], x[None], y.T[None], beta=2, alpha=3), torch.addmv(p[:, 0], x, y[0]), x[0].outer(y[0])
x.lerp(y, p), x.addcmul(y, p, value=2), x.addcdiv(y, p), torch.xlogy(x, p)
F.layer_norm(x, (4,), y[0], y[1]), F.rms_norm(x, (4,), y[0], 1e-5), F.group_norm(x.T[None], 2, y[0], y[1])
F.cross_entropy(x, I), F.cross_entropy(x, I, p[0].detach(), ignore_index=0, label_smoothing=0.1)
F.mse_loss(x, y), F.l1_loss(x, y), F.huber_loss(x, y), F.smooth_l1_loss(x, y), F.binary_cross_entropy_with_logits(x, p)
F.binary_cross_entropy(p, y.sigmoid().detach()), F.kl_div(x, p, reduction="sum")
x[I], x[KEEP], x[I, I], x.index_select(0, I), x.gather(1, J), x.take(I), F.embedding(J % 3, x), x.masked_select(KEEP)
x.flip(1), x.roll(1, 0), x.repeat(2, 1), x.tril(), x.triu(1), x[0].diag(), x.diagonal(), F.pad(x, (1, -1), value=2.0)
torch.cat([x, y[:1]]), torch.stack([x, y], -1), x.split(3, 1), x.unfold(1, 2, 1), x.repeat_interleave(2, 0)
x.index_add(0, I, y, alpha=2), x.scatter_add(1, J, y[:, :2]), x.index_put((I,), y, True), x.index_put((I[:2],), y[:2])
x.scatter(1, J[:, :1], y[:, :1]), x.scatter(1, J, 3.0), x.index_fill(0, I, 2), x.index_copy(0, I[:2], y[:2])
x.slice_scatter(y[:1], 0, 1, 2), x.select_scatter(y[0], 0, 1), x.clone().mul_(y).add_(1).relu_()
F.silu(x.clone(), True), x.masked_scatter(KEEP, y)
x.clone().fill_(2) * y, x.clone().zero_() + y, torch.mul(x.detach(), y.detach(), out=torch.zeros(3, 4, dtype=x.dtype))
F.scaled_dot_product_attention(x[None], y[None], p[None], is_causal=True, scale=0.3)
F.scaled_dot_product_attention(x.expand(1, 2, 3, 4), y[None, None], p[None, None], KEEP[:, :3], enable_gqa=True)
F.conv1d(x.T[None], y.view(2, 2, 3)[..., :2], p[0, :2], padding=2, dilation=2, groups=2)
"""


def results(call, x, y, p):
    """The outputs, and the gradients of a sum that weighs each entry differently."""
    outputs = tree_leaves(eval(call, globals() | {"F": torch.nn.functional, "x": x, "y": y, "p": p}))
    weighed = [(o * torch.arange(1, o.numel() + 1).view(o.shape)).sum() for o in outputs if o.requires_grad]
    gradients = torch.autograd.grad(sum(weighed), (x, y, p), materialize_grads=True) if weighed else ()
    return [*outputs, *gradients]


def followed(call):
    """The results on unknowns whose real tensors hold zeros, and PyTorch's on the values that they stand for."""
    random = np.random.default_rng(0)
    values = {"x": random.normal(size=(3, 4)), "y": random.normal(size=(3, 4)), "p": random.uniform(0.1, 0.9, (3, 4))}
    domain = Balls(values, strict=False)
    shadow = Shadow(domain, Audit({}, False), Undo([]))
    inputs = [torch.zeros(3, 4, dtype=torch.float64, requires_grad=True) for _ in values]
    for name, x in zip(values, inputs, strict=True):
        shadow.give(x, Reals(domain, domain.unknowns(name, (3, 4))))
    with np.errstate(all="ignore"), shadow, Calls():
        found = results(call, *inputs)
    wanted = results(call, *(torch.tensor(x, requires_grad=True) for x in values.values()))
    return [domain.opened(shadow.read(x).values)["value"] for x in found], [x.detach().numpy() for x in wanted]


@pytest.mark.parametrize("call", CALLS.strip().splitlines(), ids=lambda call: call[:40])
def test_values_and_gradients_are_pytorchs(call):
    for position, (found, wanted) in enumerate(zip(*followed(call), strict=True)):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5, err_msg=f"result {position}", strict=False)
        assert found.shape == wanted.shape


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("x.digamma()", "digamma"),
        ("x.median()", "median"),
        ("x.scatter(1, J, y, reduce='multiply')", "reduce"),
        ("x[0, 0].item()", "item"),
        ("x.tolist()", "tolist"),
        ("x.detach().numpy()", "numpy"),
        ("x.view(torch.int64) + 1", "torch.int64"),
    ],
)
@pytest.mark.filterwarnings("ignore:The reduce argument")
def test_anything_else_is_refused_by_name(call, words):
    with pytest.raises(Unsupported, match=words):
        followed(call)


def test_the_reference_page_lists_every_operator():
    page = (root() / "docs/reference/supported.md").read_text(encoding="utf-8")
    public = [name for name in {*COMPUTED, *MOVED, *DECOMPOSED} if name[0] != "_" and "backward" not in name]
    assert not [name for name in public if f"`{name.removeprefix('native_').removesuffix('_forward')}`" not in page]
