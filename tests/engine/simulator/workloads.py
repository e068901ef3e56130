"""Every portable kernel on generated inputs. Run as a script, it saves what Triton's interpreter makes of them."""

import sys
from collections.abc import Iterator

import numpy as np
import torch

from paper2kernel.workspace.impl.attention.options import Options
from paper2kernel.workspace.impl.attention.tiles import Tiles
from paper2kernel.workspace.impl.flash_attention import backward, forward, gradients, printed
from paper2kernel.workspace.impl.flash_decoding import kernel as decoding
from paper2kernel.workspace.impl.memory_efficient_attention import chunked
from paper2kernel.workspace.impl.online_softmax import backward as softmax_backward
from paper2kernel.workspace.impl.online_softmax import forward as softmax_forward
from paper2kernel.workspace.impl.online_softmax import printed as softmax_printed
from paper2kernel.workspace.impl.online_softmax import topk
from paper2kernel.workspace.impl.online_softmax.plans import Plan
from paper2kernel.workspace.impl.ring_attention.merge import merge_into

Outputs = Iterator[tuple[str, torch.Tensor]]
SEEDS = range(2)


def _normal(rng: np.random.Generator, like: torch.Tensor, *shape: int) -> torch.Tensor:
    return torch.from_numpy(rng.standard_normal(shape)).to(like)


def _softmax(rng: np.random.Generator, like: torch.Tensor) -> Outputs:
    V = 2 * int(rng.integers(48, 64)) + 1  # odd, so that a GPU compiles each kernel once
    x, dy = 3 * _normal(rng, like, 3, V), _normal(rng, like, 3, V)
    x[1, :40] = -torch.inf
    y = x.cpu().double().softmax(-1).to(like)
    yield "safe", softmax_printed.safe_softmax(x, 32)
    yield "online", softmax_printed.online_softmax(x, 32)
    for plan in Plan("on_chip", 128, 2), Plan("online", 32, 2), Plan("split", 32, 2, part=64):
        yield f"softmax {plan.path}", softmax_forward.softmax(x, -1, plan)
        yield f"softmax gradient {plan.path}", softmax_backward.softmax_backward(y, dy, -1, False, plan)
    yield "softmax peeled", softmax_forward.softmax(x, -1, Plan("peeled", 32, lanes=2, run=4))
    yield "log_softmax", softmax_forward.log_softmax(x)
    yield "logsumexp", softmax_forward.logsumexp(x)
    for plan in Plan("online", 32), Plan("split", 32, part=64):
        yield from zip((f"top-k {plan.path}", f"indices {plan.path}"), topk.softmax_topk(x, 5, plan), strict=True)


def _attention(rng: np.random.Generator, like: torch.Tensor) -> Outputs:
    L, S = int(rng.integers(17, 32)), int(rng.integers(49, 64))
    q, do, k, v = (_normal(rng, like, 1, heads, n, 16) for heads, n in ((2, L), (2, L), (1, S), (1, S)))
    seed = torch.tensor([int(rng.integers(2**62))], device=like.device)
    options, tiles = Options(0.3, "bottom_right", _normal(rng, like, 1, 1, L, S), 0.25, seed), Tiles(16, 32)
    result = forward.forward(q, k, v, options, tiles)
    yield from zip(("portable", "portable logsumexp"), result, strict=False)
    yield from zip(("printed", "printed logsumexp"), printed.forward(q, k, v, options, tiles), strict=False)
    yield "chunked", chunked.forward(q, k, v, options, tiles, key_chunk_size=35).o
    dbias = torch.zeros(1, 1, L, S, device=like.device)
    yield from zip(("dq", "dk", "dv"), backward.backward(do, q, k, v, result, options, tiles, dbias=dbias), strict=True)
    yield "dbias", dbias
    decoded = decoding.forward(q, k, v, options, tiles, splits=3)
    yield from zip(("decoding", "decoding logsumexp"), decoded, strict=False)
    o, logsumexp = _normal(rng, dbias, *q.shape), _normal(rng, dbias, *q.shape[:3])
    merge_into(o, logsumexp, result)
    yield from (("ring merge", o), ("ring logsumexp", logsumexp))


def _variants(rng: np.random.Generator, like: torch.Tensor) -> Outputs:
    """A window, a soft cap and sinks, under a mask that hides one tile of keys and shows all of another."""
    L, S = int(rng.integers(17, 32)), int(rng.integers(49, 64))
    q, do, k, v = (_normal(rng, like, 1, 2, n, 16) for n in (L, L, S, S))
    mask = _normal(rng, like, 1, 1, L, S) > -0.5
    mask[..., 16:32], mask[..., 32:48] = True, False
    sinks = _normal(rng, like, 2)
    options, tiles = Options(0.3, mask=mask, window=(9, 40), softcap=2.0, sinks=sinks), Tiles(16, 16)
    result = forward.forward(q, k, v, options, tiles)
    yield from zip(("variants", "variants logsumexp"), result, strict=False)
    D = torch.empty_like(result.logsumexp)
    of_inputs = backward.backward(do, q, k, v, result, options, tiles, D=D)
    yield from zip(("variants dq", "variants dk", "variants dv"), of_inputs, strict=True)
    yield "dsinks", gradients.sinks_gradient(sinks, result, D)


def outputs(dtype: torch.dtype, device: str = "cpu") -> dict[str, torch.Tensor]:
    """What the kernels return, by name."""
    like = torch.empty(0, dtype=dtype, device=device)
    return {
        f"{name}, seed {seed}": tensor.cpu()
        for seed in SEEDS
        for workload in (_softmax, _attention, _variants)
        for name, tensor in workload(np.random.default_rng(seed), like)
    }


def _repair_the_interpreter() -> None:
    """Faults that the compiler does not share.

    Triton 3.6 turns a loop's bound into an int in a way that numpy 2.4 refuses. In 3.9, `m, d = -INF, 0.0` leaves m a
    constexpr, which then swallows the tensors that are subtracted from it. Both refuse a dot in "bf16x6",
    though they would compute it in fp32, as they do any other, and in both libdevice's functions return None.
    """
    import triton.language as tl
    from triton.language.extra import libdevice
    from triton.runtime import interpreter

    patch = interpreter._patch_lang_tensor

    def patch_and_repair(tensor: type, scope: object) -> None:
        patch(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())  # type: ignore[attr-defined]

    interpreter._patch_lang_tensor = patch_and_repair
    tl.constexpr.__neg__ = lambda self: -self.value
    precisions = ("ieee", "bf16x6")
    interpreter.interpreter_builder.options = interpreter.InterpreterOptions(allowed_dot_input_precisions=precisions)
    libdevice.tanh = lambda x: tl.tensor(interpreter.TensorHandle(np.tanh(x.handle.data), x.handle.dtype), x.type)


if __name__ == "__main__":
    _repair_the_interpreter()
    torch.save({dtype: outputs(dtype) for dtype in (torch.float32, torch.float16)}, sys.argv[1])
