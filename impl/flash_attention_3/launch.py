"""Launch FlashAttention-3 on (B, H, L, E) tensors, for the calls that `calls.py` says it takes."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from ..attention import problem as problems
from ..attention.matrices import strided
from ..attention.options import Options, Result, empty_like, empty_result
from ..attention.problem import Problem, grid
from ..attention.tiles import padded
from ..flash_attention.backward import Gradients, empty_key_gradients, query_gradient
from ..hardware import hardware
from ..launch import launch
from .backward import backward_kernel
from .calls import HOPPER, HOPPER_BACKWARD
from .descriptors import describe, describe_sums
from .forward import Design, forward_kernel
from .rows import finish_kernel, prepare_kernel
from .schedule import deal
from .scores import Scores
from .sequences import FIELDS, table_kernel
from .wide import wide_backward_kernel


def _is_ragged(options: Options) -> bool:
    return options.query_offsets is not None or options.key_lengths is not None


def _describers(options: Options) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """`describe`, for tensors with a row for each query, and for each key."""
    return partial(describe, ragged=options.query_offsets is not None), partial(describe, ragged=_is_ragged(options))


def _widths(q: Tensor, v: Tensor) -> tuple[int, int]:
    """The widths that the products run at. The copy engine fills in the rest with zeros."""
    return -(-q.shape[3] // 64) * 64, max(padded(v.shape[3]), 64)


def _step(width: int, buffer: int) -> int:
    """The columns that one copy brings. Filling a wider buffer with zeros would take longer than loading does."""
    return width if width == buffer else 64


def _share_out(x: Tensor, problem: Problem, options: Options, rows: int, *, of_keys: bool) -> tuple[tuple[int], Any]:
    """The grid for tiles of so many rows of x, and the arguments that the three kernels have in common."""
    (batch, heads, tokens, _), table = x.shape, None
    tiles = -(-(problem.S if of_keys else problem.L) // rows)  # in one head of one batch
    if _is_ragged(options):
        sequences = batch if options.query_offsets is None else len(options.query_offsets) - 1
        tiles = tiles if options.query_offsets is None else tokens // rows + sequences
        table = x.new_empty((1 + batch * tiles, FIELDS.value), dtype=torch.int32)
        launch(table_kernel, (1,), table, problem, sequences, of_keys, rows)
    programs, schedule = deal(batch, heads, tiles, problem.after is not None, hardware(x.device).multiprocessors)
    after = max(problem.L, problem.S) if problem.after is None else problem.after
    scores = Scores(
        problem.before, options.softcap, options.seed, problem.dropout_p, after, problem.corner, float(options.scale)
    )
    return (programs,), (table, problem.L, problem.S, *schedule, *scores)


def forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    options: Options,
    *,
    reference: Literal["running", "frozen"] | None = None,
    ping_pong: bool = True,
) -> Result:
    """The output and the logsumexp. The keywords change the speed, and the results only by rounding.

    By default the reference is frozen in bf16. In fp16 it runs: there a weight overflows once its score is 11 above
    the reference, so ordinary inputs would often fail the guard and take a second sweep.
    """
    HOPPER.require(options)
    result, problem = empty_result(q, v, options), problems.describe(q, k, options)
    reference = reference or ("frozen" if q.dtype == torch.bfloat16 else "running")
    (width, value_width), (queries, keys) = _widths(q, v), _describers(options)
    block = max(padded(width), value_width)  # K and V share their buffers
    Bc, slots = {64: (128, 8), 128: (128, 5), 256: (64, 4)}[block]
    shift = problem.corner * (problem.S - problem.L)
    diagonal = problem.before is None and (
        problem.after is None or (Bc == 128 and shift + problem.after in range(0, 2**31, 128))
    )
    design = Design(width, value_width, block, Bc, slots, diagonal and not _is_ragged(options), ping_pong)
    programs, common = _share_out(q, problem, options, 128, of_keys=False)
    launch(
        forward_kernel, programs,
        queries(q, 128, _step(width, block)), keys(k, Bc, _step(width, block)),
        keys(v, Bc, _step(value_width, block)),
        queries(result.o, 64, min(value_width, 128)), result.logsumexp, options.sinks,
        *common, q.shape[2], problem.group, problem.prescale, design, reference,
        num_warps=4, maxnreg=168,  # 65,536 registers over three warp groups
    )  # fmt: skip
    return result


def backward(
    do: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    result: Result,
    options: Options,
    *,
    dlogsumexp: Tensor | None = None,
    D: Tensor | None = None,
) -> Gradients:
    """As the portable `backward`. Up to width 128, the last bits of dQ may differ from run to run."""
    HOPPER_BACKWARD.require(options)
    problem, (width, value_width) = problems.describe(q, k, options), _widths(q, v)
    if max(width, value_width) > 128:
        return _wide_backward(do, q, k, v, result, options, problem, dlogsumexp, D)
    (B, H, tokens, _), (queries, keys), d = q.shape, _describers(options), max(width, value_width)
    blocks = -(-tokens // 64) if options.query_offsets is None else tokens // 64 + len(options.query_offsets) - 1
    lse, each_block = result.logsumexp, grid(q, options, problem.L, 64)
    terms, sums = lse.new_empty((B * H * blocks, 2 * 64)), lse.new_empty((B * H * blocks * d // 4, 256))
    launch(
        prepare_kernel, each_block, *map(strided, (result.o, do, lse, dlogsumexp, D)), terms, sums, problem, blocks, d
    )

    dk, dv = empty_key_gradients(k, v, options)
    programs, common = _share_out(k, problem, options, 128, of_keys=True)
    launch(
        backward_kernel, programs,
        queries(q, 64, d), keys(k, 128, d), keys(v, 128, d), queries(do, 64, d),
        describe_sums(terms, 1, 2 * 64), describe_sums(sums, 16, 256), keys(dk, 64, d), keys(dv, 64, d),
        *common, blocks, problem.group,
        num_warps=4, maxnreg=128 if d == 64 else 168,  # four warp groups, or three
    )  # fmt: skip

    dq = empty_like(q)
    launch(finish_kernel, each_block, sums, strided(dq), problem, blocks, d)
    return Gradients(dq, dk, dv)


def _wide_backward(
    do: Tensor, q: Tensor, k: Tensor, v: Tensor, result: Result, options: Options, problem: Problem,
    dlogsumexp: Tensor | None, D: Tensor | None,
) -> Gradients:  # fmt: skip
    (width, value_width), (queries, keys) = _widths(q, v), _describers(options)
    D = torch.empty_like(result.logsumexp) if D is None else D
    dq = query_gradient(do, q, k, v, result, options, None, dlogsumexp, None, D)
    dk, dv = empty_key_gradients(k, v, options)
    programs, common = _share_out(k, problem, options, 64, of_keys=True)
    launch(
        wide_backward_kernel, programs,
        queries(q, 64, _step(width, padded(width))), keys(k, 64, _step(width, padded(width))),
        keys(v, 64, value_width), queries(do, 64, value_width),
        keys(dk, 64, 64), keys(dv, 64, 64), result.logsumexp, D,
        *common, q.shape[2], problem.group, width,
        num_warps=4, maxnreg=168,
    )  # fmt: skip
    return Gradients(dq, dk, dv)
