"""The surveyed functions. Sizes are tiny and odd, so that every tile is ragged and exact mode can afford them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F

from . import references as R

PACKAGES = {"liger_kernel": "liger-kernel", "fla": "fla-core"}


@dataclass(frozen=True)
class Fixed:
    """The shape of a float input that gets no gradient."""

    shape: tuple[int, ...]


@dataclass(frozen=True)
class Function:
    """One public function of a package."""

    title: str
    path: str
    """`module:name`."""
    formula: Callable[..., Any]
    shapes: tuple[Any, ...]
    """For each input: a shape, a `Fixed` one, or a list of labels."""
    call: Callable[..., Any] = lambda f, *inputs: f(*inputs)
    has_backward: bool = True
    log_decay: int | None = None
    """The position of an input that must not be positive. Both sides get minus its absolute value."""

    @property
    def module(self) -> str:
        return self.path.partition(":")[0]

    @property
    def name(self) -> str:
        return f"{PACKAGES[self.module.partition('.')[0]]}: {self.title}"

    def __call__(self, *inputs: Any) -> Any:
        found = getattr(import_module(self.module), self.path.partition(":")[2])
        return self.call(getattr(found, "apply", found), *self._allowed(inputs))

    def reference(self, *inputs: Any) -> Any:
        return self.formula(*self._allowed(inputs))

    def _allowed(self, inputs: tuple[Any, ...]) -> list[Any]:
        return [-x.abs() if i == self.log_decay else x for i, x in enumerate(inputs)]

    def inputs(self, sizes: dict[int, int] | None = None) -> list[torch.Tensor]:
        """Normal numbers, the same each time. `sizes` replaces some sizes by others, and then ignores no label."""
        generator = torch.Generator().manual_seed(0)

        def tensor(shape: Any) -> torch.Tensor:
            if isinstance(shape, list):
                return torch.arange(sizes.get(len(shape), len(shape))) % 3 if sizes else torch.tensor(shape)
            lengths = [(sizes or {}).get(n, n) for n in getattr(shape, "shape", shape)]
            return torch.randn(lengths, generator=generator).requires_grad_(not isinstance(shape, Fixed))

        return [tensor(shape) for shape in self.shapes]


def _first(*options: Any, **keywords: Any) -> Callable[..., Any]:
    """Call with these after the inputs, and keep the first output."""
    return lambda f, *inputs: f(*inputs, *options, **keywords)[0]


def _with(*options: Any, **keywords: Any) -> Callable[..., Any]:
    return lambda f, *inputs: f(*inputs, *options, **keywords)


def _liger(module: str, name: str) -> str:
    return f"liger_kernel.ops.{module}:Liger{name}Function"


X, ROW, LABELS = (2, 3), (3,), [2, 0]
TALL = (5, 3)  # more rows than the simulated GPU has multiprocessors, so that a program adds up several
SEQUENCE, GATE = (1, 3, 2, 2), (1, 3, 2)
QKV = (SEQUENCE,) * 3

# fmt: off
FUNCTIONS = [
    Function("softmax", _liger("softmax", "Softmax"), lambda x: x.softmax(-1), (X,)),
    Function("SwiGLU", _liger("swiglu", "SiLUMul"), lambda a, b: F.silu(a) * b, (X, X)),
    Function("GeGLU", _liger("geglu", "GELUMul"), lambda a, b: F.gelu(a, approximate="tanh") * b, (X, X)),
    Function("squared ReLU", _liger("relu_squared", "ReLUSquared"), lambda x: x.relu() ** 2, (X,)),
    Function("dynamic tanh", _liger("dyt", "DyT"), lambda x, a, w, b: (a * x).tanh() * w + b, (TALL, (1,), ROW, ROW)),
    Function("RMS norm", _liger("rms_norm", "RMSNorm"), lambda x, w: R.rms(x, 1e-6) * w, (TALL, ROW), _with(1e-6)),
    Function("RMS norm, Gemma's", _liger("rms_norm", "RMSNorm"), lambda x, w: R.rms(x, 1e-6) * (1 + w), (X, ROW),
             _with(1e-6, 1.0, "gemma", False)),
    Function("RMS norm of a sum", _liger("fused_add_rms_norm", "FusedAddRMSNorm"),
             lambda x, r, w: (R.rms(x + r, 1e-6) * w, x + r), (X, X, ROW), _with(1e-6)),
    Function("layer norm", _liger("layer_norm", "LayerNorm"), lambda x, w, b: F.layer_norm(x, w.shape, w, b),
             (TALL, ROW, ROW), _with(1e-5)),
    Function("group norm", _liger("group_norm", "GroupNorm"), lambda x, w, b: F.group_norm(x, 2, w, b),
             ((2, 2, 3), (2,), (2,)), lambda f, x, w, b: f(x, w, b, len(w), 2, 1e-5)),
    Function("polynomial norm", _liger("poly_norm", "PolyNorm"), R.poly_norm, ((2, 5), (3,), ())),
    Function("rotary embedding", _liger("rope", "Rope"),
             lambda q, k, cos, sin: (R.rotated(q, cos, sin), R.rotated(k, cos, sin)),
             ((1, 2, 5, 6), (1, 1, 5, 6), Fixed((1, 5, 3)), Fixed((1, 5, 3))),
             lambda f, q, k, cos, sin: f(q, k, cos.repeat(1, 1, 2), sin.repeat(1, 1, 2))),
    Function("cross-entropy", _liger("cross_entropy", "CrossEntropy"), F.cross_entropy, (X, LABELS), _first(None)),
    Function("cross-entropy, smoothed", _liger("cross_entropy", "CrossEntropy"), R.smoothed_loss,
             ((4, 3), [2, -100, 0, -100]), _first(None, -100, 0.01, 0.1)),
    Function("linear layer and cross-entropy", _liger("fused_linear_cross_entropy", "FusedLinearCrossEntropy"),
             lambda x, w, y: F.cross_entropy(x @ w.T, y), ((2, 2), (3, 2), LABELS), _first()),
    Function("KL divergence", _liger("kl_div", "KLDivLoss"),
             lambda x, y: F.kl_div(x, y, reduction="batchmean", log_target=True), (X, Fixed(X)),
             _with("batchmean", True)),
    Function("Jensen-Shannon divergence", _liger("jsd", "JSD"), R.jensen_shannon, (X, Fixed(X))),
    Function("total variation", _liger("tvd", "TVDLoss"), lambda p, q: (p - q).abs().sum() / (2 * len(p)),
             (X, Fixed(X))),
    Function("embedding", _liger("experimental.embedding", "Embedding"), lambda w, i: w[i], (TALL, [4, 0, 4, 1])),
    Function("sparsemax", _liger("sparsemax", "Sparsemax"), R.sparsemax, ((1, 3),), _with(-1)),

    Function("sigmoid", "fla.modules.activations.ops:sigmoid", torch.sigmoid, (X,)),
    Function("log-sigmoid", "fla.modules.activations.ops:logsigmoid", F.logsigmoid, (X,)),
    Function("swish", "fla.modules.activations.ops:swish", F.silu, (X,)),
    Function("SwiGLU", "fla.modules.activations.ops:swiglu", lambda a, b: F.silu(a) * b, (X, X)),
    Function("ELU plus 1", "fla.modules.activations.ops:elu_p1", lambda x: F.elu(x) + 1, (X,)),
    Function("L2 norm", "fla.modules.norm.l2norm:l2norm", lambda x: x / (x.square().sum(-1, True) + 1e-6).sqrt(), (X,)),
    Function("layer norm", "fla.modules.norm.layernorm:layer_norm", lambda x, w, b: F.layer_norm(x, w.shape, w, b),
             (TALL, ROW, ROW)),
    Function("RMS norm", "fla.modules.norm.layernorm:rms_norm", lambda x, w: F.rms_norm(x, w.shape, w, 1e-5), (X, ROW),
             _with(None)),
    Function("gated RMS norm", "fla.modules.norm.fused_norm_gate:rms_norm_gated",
             lambda x, g, w: R.rms(x, 1e-6) * w * F.silu(g), (X, X, ROW), _with(None)),
    Function("rotary embedding", "fla.modules.rotary.ops:rotary_embedding",
             lambda x, cos, sin: R.rotated(x, cos[:, None], sin[:, None]),
             ((1, 5, 2, 6), Fixed((5, 3)), Fixed((5, 3)))),
    Function("token shift", "fla.modules.token_shift.ops:token_shift", R.token_shift, ((2, 5, 3),)),
    Function("causal convolution", "fla.modules.causal_conv1d.ops:causal_conv1d", R.causal_convolution,
             ((1, 5, 3), (3, 2), ROW), _first()),
    Function("cross-entropy", "fla.modules.fused_cross_entropy.ops:cross_entropy_loss",
             lambda x, y: F.cross_entropy(x, y, reduction="none"), (X, LABELS), _first()),
    Function("mean pooling", "fla.ops.utils.pooling:mean_pooling",
             lambda x: torch.stack([part.mean(1) for part in x.split(4, 1)], 1), ((1, 7, 2, 3),), _with(4)),
    Function("HGRN, recurrent", "fla.ops.hgrn.fused_recurrent:fused_recurrent_hgrn", R.gated_sum, (GATE, GATE),
             _first(), log_decay=1),
    Function("linear attention, recurrent", "fla.ops.linear_attn.fused_recurrent:fused_recurrent_linear_attn",
             R.recurrence, QKV, _first(scale=0.5)),
    Function("gated linear attention, recurrent", "fla.ops.gla.fused_recurrent:fused_recurrent_gla", R.recurrence,
             (*QKV, SEQUENCE), _first(scale=0.5), log_decay=3),
    Function("delta rule, recurrent", "fla.ops.delta_rule.fused_recurrent:fused_recurrent_delta_rule",
             lambda q, k, v, beta: R.recurrence(q, k, v, beta=beta), (*QKV, GATE), _first(scale=0.5)),
    Function("linear attention, in chunks", "fla.ops.linear_attn.chunk:chunk_linear_attn", R.recurrence, QKV,
             _first(scale=0.5, normalize=False)),
    Function("causal attention", "fla.ops.attn.parallel:parallel_attn", R.causal_attention, ((1, 3, 1, 2),) * 3,
             _with(scale=0.5)),
    Function("gated delta rule, recurrent", "fla.ops.gated_delta_rule.fused_recurrent:fused_recurrent_gated_delta_rule",
             R.recurrence, (*QKV, GATE, GATE), lambda f, q, k, v, g, beta: f(q, k, v, g, beta=beta, scale=0.5)[0],
             has_backward=False, log_decay=3),
    Function("running sum", "fla.ops.utils.cumsum:chunk_global_cumsum", lambda x: x.cumsum(1), (GATE,),
             has_backward=False),
    Function("logsumexp", "fla.ops.utils.logsumexp:logsumexp_fwd", lambda x: x.logsumexp(-1), (X,), has_backward=False),
    Function("softmax", "fla.ops.utils.softmax:softmax_fwd", lambda x: x.softmax(-1), (X,), has_backward=False),
]
# fmt: on

BY_NAME = {function.name: function for function in FUNCTIONS}
CASES = {
    f"{function.name}, {direction}": (function, direction == "backward")
    for function in FUNCTIONS
    for direction in ("forward", "backward")[: 1 + function.has_backward]
}
"""A backward case checks the outputs too."""
