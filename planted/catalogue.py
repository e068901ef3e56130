"""Classic mistakes, each as an edit to our real sources, with the place to look for it among a paper's own checks."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Look:
    """The exact cases of one function or set of kernels in a paper's tests, narrowed to those with these fields."""

    family: str
    name: str
    fields: dict[str, Any]
    pool: str = "EXACT"  # for attention, the list of cases in its exact_cases.py


def softmax(function: str = "softmax", **fields: Any) -> Look:
    return Look("online_softmax", function, fields)


def attention(kernel: str = "portable", pool: str = "EXACT", **fields: Any) -> Look:
    return Look("flash_attention", kernel, {"gradients": False, **fields}, pool)


def backward(**fields: Any) -> Look:
    return attention(gradients=True, **fields)


def recurrence(kernels: str = "forward", *, delta: bool = False, **fields: Any) -> Look:
    return Look("linear_attention", kernels, {"delta": delta, **fields})


@dataclass(frozen=True)
class Bug:
    """`old` occurs once in impl/`file`, and becomes `new`. If the exact check cannot see that, `test` must."""

    name: str
    file: str
    old: str
    new: str
    look: Look
    test: str | None = None  # under tests/


STATE, ROWS, PRINTED = "online_softmax/normalizer.py", "online_softmax/tiles.py", "online_softmax/printed.py"
PATHS, SLOPE = "online_softmax/forward.py", "online_softmax/backward.py"
TILES, SCORES, PROBLEM = "attention/matrices.py", "attention/scores.py", "attention/problem.py"
FORWARD, BACKWARD = "flash_attention/forward.py", "flash_attention/backward.py"
ALGORITHM_1, CHUNKED = "flash_attention/printed.py", "memory_efficient_attention/chunked.py"
VISITS, OF_SINKS, DECODING = "attention/visits.py", "flash_attention/gradients.py", "flash_decoding/kernel.py"
CHUNKS, WALK, WALK_BACK = "recurrence/chunks.py", "recurrence/forward.py", "recurrence/backward.py"
OF_CHUNKS, STEPS, LAYOUT = "recurrence/gradients.py", "recurrence/steps.py", "recurrence/layout.py"

# fmt: off
BUGS = {
    "Softmax": [
        Bug("The sum is not rescaled when the maximum grows", STATE,
            "d * exp(m - shift) +", "d +", softmax("online")),
        Bug("The rescale factor has the wrong sign", STATE,
            "d * exp(m - shift) +", "d * exp(shift - finite_shift(m)) +", softmax("online")),
        Bug("The maximum starts at 0", PRINTED,
            "m, d = -INF, 0.0", "m, d = 0.0, 0.0", softmax("online")),
        Bug("The maximum is never subtracted", PATHS,
            "m = tl.max(x, axis=1)", "m = tl.zeros([ROWS], tl.float32)", softmax(path="on_chip")),
        Bug("Each block's own maximum replaces the running one", PRINTED,
            "m = tl.maximum(m, tl.max(x, axis=0))", "m = tl.max(x, axis=0)", softmax("safe")),
        Bug("The tail of a row is loaded with no mask", PRINTED,
            ", mask=j < V, other=-INF)", ")", softmax("online")),
        Bug("The tail is padded with 0, not -inf", PRINTED,
            "other=-INF", "other=0.0", softmax("online")),
        Bug("The tail is masked but given no value", PRINTED,
            ", other=-INF", "", softmax("online")),
        Bug("The tail is stored with no mask", ROWS,
            "tl.store(pointers, y, mask=exists", "tl.store(pointers, y, mask=None", softmax(path="online")),
        Bug("A masked block gives inf - inf", STATE,
            "shift = finite_shift(m_new)", "shift = m_new", softmax("online", masked=5)),
        Bug("exp2 without the factor log2(e)", STATE,
            "tl.exp2(x * LOG2E)", "tl.exp2(x)", softmax("online")),
        Bug("log2(e) is written as 1.4427", STATE,
            "1.4426950408889634", "1.4427", softmax("online")),
        Bug("The parts' sums are added without rescaling", STATE,
            "d * exp(m - tl.expand_dims(finite_shift(m_all), -1))", "d", softmax(path="split")),
        Bug("The output is addressed with the input's stride", PRINTED,
            "Y + row * V\n    m, d", "Y + row * row_stride\n    m, d", softmax("online")),
        Bug("The gradient lacks the sum of y dy", SLOPE,
            "y * (dy - total[:, None])", "y * dy", softmax("gradient", path="on_chip")),
    ],
    "Attention, forward": [
        Bug("The output is not rescaled", FORWARD,
            "acc * rescale[:, None]", "acc", attention()),
        Bug("The row sum is not rescaled", FORWARD,
            "l * rescale +", "l +", attention()),
        Bug("The running maximum starts at 0", FORWARD,
            "tl.full([Br], NEG_INF, tl.float32)", "tl.zeros([Br], tl.float32)", attention()),
        Bug("Keys past the end are not masked", SCORES,
            "visible = columns < head.S", "visible = columns >= 0", attention()),
        Bug("The causal mask hides the diagonal", SCORES,
            "columns <= rows + diagonal", "columns < rows + diagonal", attention(causal="top_left")),
        Bug("The causal mask shows one key too many", SCORES,
            "columns <= rows + diagonal", "columns <= rows + 1 + diagonal", attention(causal="top_left")),
        Bug("The causal mask ignores its alignment", SCORES,
            "problem.corner * (head.S - head.L)", "problem.corner * 0", attention(causal="bottom_right")),
        Bug("The last tile of keys is skipped", VISITS,
            "tl.cdiv(keys_seen(problem, head, i + Br - 1), Bc)", "keys_seen(problem, head, i + Br - 1) // Bc",
            attention()),
        Bug("A row with no visible key divides by 0", FORWARD,
            "1.0 / nonzero(l)", "1.0 / l", attention(causal="bottom_right")),
        Bug("The grid rounds down", PROBLEM,
            "-(-length // tile)", "(length // tile)", attention(L=5, S=9)),
        Bug("The columns are assumed contiguous", TILES,
            "wide(columns) * X.column_stride", "wide(columns)", attention()),
        Bug("Query heads find their keys by % instead of //", PROBLEM,
            "head.h // problem.group", "head.h % (problem.heads // problem.group)", attention(heads=2)),
        Bug("Dropout does not scale the survivors", FORWARD,
            "survivors(o, problem)", "o", attention(dropout=True)),
        Bug("The saved logsumexp lacks the scale", FORWARD,
            "m * pending_gain(problem)", "m", attention()),
        Bug("Algorithm 1 does not undo its last division", ALGORITHM_1,
            "(l * old)[:, None] * o", "old[:, None] * o", attention("printed")),
        Bug("Algorithm 1's O is never initialised", ALGORITHM_1,
            "o = q.new_zeros(", "o = q.new_empty(", attention("printed")),
        Bug("A chunk reads on into the next chunk's keys", CHUNKED,
            "columns[None, :] < stop", "columns[None, :] < head.S", attention("chunked")),
        Bug("Chunks are merged without rescaling their weights", CHUNKED,
            "w += rescale * load_column", "w += load_column", attention("chunked")),
    ],
    "Attention, backward": [
        Bug("D is missing from dS", BACKWARD,
            "problem) - D)", "problem))", backward(L=2)),
        Bug("dK lacks the scale", BACKWARD,
            "dk * (problem.prescale * problem.gain)", "dk", backward(L=2)),
        Bug("dK and dV ignore the causal flag on the diagonal", BACKWARD,
            "False if problem.before is None and problem.after is None else None", "False",
            backward(causal="top_left", L=3)),
        Bug("dV ignores dropout", BACKWARD,
            "matmul(dropout(p, problem, head, rows[None, :], columns), do, dv)", "matmul(p, do, dv)",
            backward(dropout=True, L=3)),
        Bug("Only one query head of a group adds to dK and dV", BACKWARD,
            "range(problem.group)", "range(1)", backward(heads=2)),
        Bug("A store where an atomic addition is needed", BACKWARD,
            'tl.atomic_add(entries(dBias, head, rows, columns[None, :]), ds, inside, sem="relaxed")',
            "tl.store(entries(dBias, head, rows, columns[None, :]), ds, inside)", backward(mask="shared bias")),
    ],
    "Attention, variants": [
        Bug("The window shows one key too few on the left", SCORES,
            "columns >= rows + diagonal", "columns > rows + diagonal", attention(pool="WINDOW")),
        Bug("A tile that the window's left edge cuts is taken for interior", VISITS,
            "tl.cdiv(first_key_seen(problem, head, i + Br - 1), Bc)", "tl.cdiv(first_key_seen(problem, head, i), Bc)",
            attention(pool="WINDOW")),
        Bug("The edge tiles do not jump over the interior", VISITS,
            "t + tl.where(t < stretch.gap_start, 0, stretch.gap)", "t", attention(pool="WINDOW")),
        Bug("dK and dV miss the last query in a key's window", SCORES,
            "+ problem.before + 1", "+ problem.before", backward(pool="WINDOW")),
        Bug("The scale's gain is left out of the cap", SCORES,
            "s * problem.gain * (1.0 / problem.softcap)", "s * (1.0 / problem.softcap)", attention(pool="SOFT_CAP")),
        Bug("dK lacks the slope of the cap", BACKWARD,
            "through_cap(ds, kq, problem)", "ds", backward(pool="SOFT_CAP")),
        Bug("A bias's gradient passes through the cap", BACKWARD,
            "columns[None, :]), ds, inside", "columns[None, :]), through_cap(ds, qk, problem), inside",
            backward(pool="SOFT_CAP", mask="bias")),
        Bug("The sink is scaled like a score", FORWARD,
            "sink(problem, head) / pending_gain(problem)", "sink(problem, head)", attention(pool="SINKS")),
        Bug("The sink raises the maximum, but is missing from the sum", FORWARD,
            "l + 1.0", "l", attention(pool="SINKS")),
        Bug("Decoding counts the sink once for each split", DECODING,
            "+ tl.exp(sink(problem, head)", "+ splits * tl.exp(sink(problem, head)",
            attention("decoding", "SINKS", S=1)),  # with more keys, the right kernel has no certificate of stability
        Bug("The sinks' gradient is summed over one sequence only", OF_SINKS,
            "range(B)", "range(1)", backward(pool="SINKS")),
        Bug("A tile with holes is listed as needing no mask", VISITS,
            "whole & (kind == FULL)", "whole", attention(pool="TILE_LISTS")),
        Bug("Heads with different masks share one list of tiles", VISITS,
            "H = max(x.shape[1] for x in masks)", "H = 1", attention(pool="TILE_LISTS")),
    ],
    "The recurrences": [
        Bug("A token's own decay fades what it writes", CHUNKS,
            "tl.where(i > j, log_alpha[:, None], 0.0)", "tl.where(i >= j, log_alpha[:, None], 0.0)", recurrence()),
        Bug("A query does not see its own token", CHUNKS,
            "matmul(q, k.T) * Gamma", "matmul(q, k.T) * tl.where(i > j, Gamma, 0.0)", recurrence()),
        Bug("The decays are a ratio of two running products", CHUNKS,
            "tl.exp(tl.cumsum(tl.where(i > j, log_alpha[:, None], 0.0), axis=0))",
            "tl.exp(tl.cumsum(log_alpha, 0))[:, None] * tl.exp(-tl.cumsum(log_alpha, 0))[None, :]", recurrence()),
        Bug("The state does not decay from chunk to chunk", WALK,
            "k, gamma_C * sT)", "k, sT)", recurrence()),
        Bug("The walk drops a short last chunk", WALK,
            "tl.range(tl.cdiv(sizes.T, C),", "tl.range(sizes.T // C,", recurrence()),
        Bug("Value heads take turns at the key heads", LAYOUT,
            "h // sizes.group", "h % (sizes.heads // sizes.group)", recurrence(key_heads=2)),
        Bug("A key's lookups within the chunk do not decay", CHUNKS,
            "matmul(k, k.T) * Gamma", "matmul(k, k.T)", recurrence(delta=True)),
        Bug("β scales the rows of the inverse, not its columns", CHUNKS,
            "X * beta[None, :]", "X * beta[:, None]", recurrence(delta=True)),
        Bug("The inverse stops a round early", "gated_delta_rule/inverse.py",
            "C.value.bit_length() - 1", "C.value.bit_length() - 2", recurrence(delta=True, C=4)),
        Bug("Decoding looks up the state without its key's β", STEPS,
            "t) * (d - tl.sum(k.T * S, axis=0, keep_dims=True))", "t) * d - tl.sum(k.T * S, axis=0, keep_dims=True)",
            recurrence("decoding", delta=True)),
        Bug("The walk back goes forward", WALK_BACK,
            "n = count - 1 - done", "n = done", recurrence("backward")),
        Bug("The walk back takes the inverse untransposed", WALK_BACK,
            "tl.load(square(chunks.X, slot, C))", "tl.load(square(chunks.X, slot, C)).T",
            recurrence("backward", delta=True)),
        Bug("dK lacks the key's role as the one that is read", OF_CHUNKS,
            "G += G.T", "pass", recurrence("backward", delta=True)),
        Bug("The decay's gradient lacks the path from state to state", OF_CHUNKS,
            "slot + C - 1) * overlap", "slot + C - 1) * 0.0", recurrence("backward")),
    ],
    "Right over the reals": [
        Bug("fp32 products are rounded to TF32", TILES,
            '(a, b, input_precision="bf16x6")', "(a, b)", attention(L=5, S=9, mask=None),
            "flash_attention/test_kernels.py::test_the_portable_kernels_equal_the_reference"),
        Bug("Exponentials are rounded to fp16", STATE,
            "tl.exp2(x * LOG2E)", "tl.exp2(x * LOG2E).to(tl.float16).to(tl.float32)", softmax("online"),
            "online_softmax/test_kernels.py::test_the_online_kernel_equals_the_reference_at_any_block_size"),
        Bug("Tiles above the causal diagonal are computed anyway", VISITS,
            "tl.cdiv(keys_seen(problem, head, i + Br - 1), Bc)", "tl.cdiv(head.S, Bc)",
            attention(causal="top_left", L=3),
            "flash_attention/test_traffic.py::test_a_causal_mask_leaves_hidden_tiles_unread"),
    ],
}
# fmt: on

BY_NAME = {bug.name: bug for bugs in BUGS.values() for bug in bugs}
