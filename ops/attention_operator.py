"""The registered operators behind every attention function, and their choice of kernel. Tensors have four axes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..impl.attention.options import Options, Result, empty_like, empty_result
from ..impl.flash_attention.calls import PORTABLE, PRINTED
from ..impl.flash_attention_3 import calls as hopper
from ..impl.flash_decoding.calls import DECODING, FEW_QUERIES, MANY_KEYS
from ..impl.launch import remembered
from ..impl.memory_efficient_attention.calls import CHUNKED
from .attention_inputs import require_partitions
from .attention_options import SCHEMA, WITH_GRADIENTS, gathered
from .attention_vmap import gradients_over_samples, over_samples
from .devices import device_of
from .registration import Operator

KERNELS = ("auto", "portable", "printed", "hopper", "decoding")  # those that `kernel=` may name
_STATEMENTS = {kernel.name: kernel for kernel in (PORTABLE, PRINTED, hopper.HOPPER, DECODING, CHUNKED)}


def choose_kernel(asked: str, q: Tensor, k: Tensor, v: Tensor, options: Options) -> str:
    """The forward kernel that serves a call."""
    if asked == "auto":
        if q.shape[2] <= FEW_QUERIES and k.shape[2] >= MANY_KEYS and not DECODING.obstacle(q, k, v, options):
            return "decoding"
        hopper.warn_of_an_unsupported_triton(q.device)
        return "portable" if hopper.HOPPER.obstacle(q, k, v, options) else "hopper"
    if obstacle := _STATEMENTS[asked].obstacle(q, k, v, options):
        raise ValueError(f"kernel={asked!r} cannot run this call: {obstacle}. Use kernel='auto' or 'portable'")
    return asked


def _launch_forward(
    q: Tensor, k: Tensor, v: Tensor, options: Options, asked: str, chunks: Sequence[int] = ()
) -> Result:
    """Kernels are imported when they are first needed, since Triton may be missing."""
    kernel = choose_kernel(asked, q, k, v, options)
    if kernel == "hopper":
        return hopper.forward(q, k, v, options)
    if kernel == "chunked":
        from ..impl.memory_efficient_attention import chunked

        return chunked.forward(q, k, v, options, query_chunk_size=chunks[0], key_chunk_size=chunks[1])
    if kernel == "decoding":
        from ..impl.flash_decoding import kernel as decoding

        return decoding.forward(q, k, v, options)
    from ..impl.flash_attention import forward, printed

    return (printed.forward if kernel == "printed" else forward.forward)(q, k, v, options)


def _outputs(result: Result) -> tuple[Tensor, Tensor, Tensor]:
    """An operator cannot return None, so an empty tensor stands for it."""
    return result.o, result.logsumexp, result.logsumexp.new_empty(0) if result.residual is None else result.residual


def _forward(
    q: Tensor, k: Tensor, v: Tensor, kernel: str, chunks: Sequence[int], deterministic: bool, *flat: Any
) -> tuple[Tensor, Tensor, Tensor]:
    options = gathered(flat)
    require_partitions(q, k, options)
    with device_of(q):
        return _forward_launches(q, k, v, kernel, tuple(chunks), *options)


@remembered
def _forward_launches(
    q: Tensor, k: Tensor, v: Tensor, kernel: str, chunks: Sequence[int], *flat: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return _outputs(_launch_forward(q, k, v, Options(*flat), kernel, chunks))


def _backward(
    do: Tensor, dlogsumexp: Tensor | None, o: Tensor, logsumexp: Tensor, residual: Tensor,
    q: Tensor, k: Tensor, v: Tensor, kernel: str, deterministic: bool, wanted: Sequence[bool], *flat: Any,
) -> tuple[Tensor, ...]:  # fmt: skip
    """dQ, dK and dV, and then a gradient for each option of `WITH_GRADIENTS`, which is empty unless it is `wanted`."""
    settings = kernel, deterministic or torch.are_deterministic_algorithms_enabled(), tuple(wanted)
    with device_of(q):
        return _backward_launches(do, dlogsumexp, o, logsumexp, residual, q, k, v, *settings, *gathered(flat))


@remembered
def _backward_launches(
    do: Tensor, dlogsumexp: Tensor | None, o: Tensor, logsumexp: Tensor, residual: Tensor,
    q: Tensor, k: Tensor, v: Tensor, kernel: str, deterministic: bool, wanted: Sequence[bool], *flat: Any,
) -> tuple[Tensor, ...]:  # fmt: skip
    from ..impl.flash_attention.backward import backward as portable
    from ..impl.flash_attention.gradients import gradients

    options = Options(*flat)
    result = Result(o, logsumexp, None if options.bias is None else residual)
    allowed = kernel in ("auto", "hopper") and not deterministic
    backward = hopper.backward if allowed and not hopper.HOPPER_BACKWARD.obstacle(q, k, v, options) else portable
    return _padded(gradients(backward, do, dlogsumexp, q, k, v, result, options, _names(wanted), deterministic), wanted)


def _names(wanted: Sequence[bool]) -> list[str]:
    return [name for name, flag in zip(WITH_GRADIENTS, wanted, strict=True) if flag]


def _padded(found: list[Tensor], wanted: Sequence[bool]) -> tuple[Tensor, ...]:
    others = iter(found[3:])
    return *found[:3], *[next(others) if flag else found[0].new_empty(0) for flag in wanted]


def _fake_forward(q: Tensor, k: Tensor, v: Tensor, kernel: str, chunks: Any, deterministic: bool, *flat: Any) -> Any:
    return _outputs(empty_result(q, v, gathered(flat)))


def _fake_backward(
    do: Tensor, dlogsumexp: Tensor | None, o: Tensor, logsumexp: Tensor, residual: Tensor,
    q: Tensor, k: Tensor, v: Tensor, kernel: str, deterministic: bool, wanted: Sequence[bool], *flat: Any,
) -> tuple[Tensor, ...]:  # fmt: skip
    others = [getattr(gathered(flat), name) for name in _names(wanted)]
    return _padded([empty_like(q), empty_like(k), empty_like(v), *(x.new_empty(x.shape) for x in others)], wanted)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    q, k, v, ctx.kernel, _, ctx.deterministic, *flat = inputs
    ctx.settings = [None if isinstance(x, Tensor) else x for x in flat]
    ctx.save_for_backward(*output, q, k, v, *[x if isinstance(x, Tensor) else None for x in flat])
    ctx.mark_non_differentiable(output[2])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, do: Tensor | None, dlogsumexp: Tensor | None, _: Any) -> tuple[Tensor | None, ...]:
    o, logsumexp, residual, q, k, v, *tensors = ctx.saved_tensors
    flat = [setting if x is None else x for x, setting in zip(tensors, ctx.settings, strict=True)]
    needs = Options._make(ctx.needs_input_grad[-len(flat) :])
    wanted = [getattr(needs, name) for name in WITH_GRADIENTS]
    do = torch.zeros_like(o) if do is None else do
    dq, dk, dv, *others = attention_backward(
        do, dlogsumexp, o, logsumexp, residual, q, k, v, ctx.kernel, ctx.deterministic, wanted, *flat
    )
    of_options = {name: x for name, x, flag in zip(WITH_GRADIENTS, others, wanted, strict=True) if flag}
    return dq, dk, dv, None, None, None, *map(of_options.get, Options._fields)


attention_backward = Operator(
    "attention_backward",
    _backward,
    _fake_backward,
    vmap=gradients_over_samples,
    schema="(Tensor do, Tensor? dlogsumexp, Tensor o, Tensor logsumexp, Tensor residual, Tensor q, Tensor k, Tensor v, "
    f"str kernel, bool deterministic, bool[] wanted, {SCHEMA}) "
    f"-> (Tensor, Tensor, Tensor{', Tensor' * len(WITH_GRADIENTS)})",
)
attention = Operator(
    "attention",
    _forward,
    _fake_forward,
    vmap=over_samples,
    save=_save,
    backward=_differentiate,
    schema=f"(Tensor q, Tensor k, Tensor v, str kernel, SymInt[] chunks, bool deterministic, {SCHEMA}) "
    "-> (Tensor, Tensor, Tensor)",
)


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    options: Options,
    kernel: str = "auto",
    *,
    chunks: tuple[int, int] = (0, 0),
    deterministic: bool = False,
    plain: bool = False,
) -> Result:
    """The differentiable output and logsumexp. With `plain`, the caller has found that the operator can be skipped."""
    if options.dropout_p > 0:  # drawn on the device, so that a CUDA graph's every replay gets a new one
        options = options._replace(seed=torch.randint(2**62, (1,), device=q.device))
    o, logsumexp, _ = (_forward if plain else attention)(q, k, v, kernel, list(chunks), bool(deterministic), *options)
    return Result(o, logsumexp)


def differentiate(do: Tensor, q: Tensor, k: Tensor, v: Tensor, result: Result, options: Options) -> Sequence[Tensor]:
    """dQ, dK and dV, for a caller that keeps the forward pass's result itself."""
    unwanted = [False] * len(WITH_GRADIENTS)
    return attention_backward(do, None, *_outputs(result), q, k, v, "auto", False, unwanted, *options)[:3]
