"""Mistakes to plant in the installed packages. Each says which few characters of which function to change."""

from typing import NamedTuple


class Bug(NamedTuple):
    title: str
    function: str
    """The surveyed function, by its name in the catalogue."""
    inside: str
    """A function or class in that one's module."""
    old: str
    new: str
    nth: int = 0
    """Which occurrence of `old`, from 0."""

    @property
    def name(self) -> str:
        return f"{self.function}: {self.title}"


L, F = "liger-kernel: ", "fla-core: "
_SOFTMAX, _LAYER, _GROUP = "_softmax_single_block_", "_layer_norm_", "_group_norm_"
_LOSS, _HGRN = "liger_cross_entropy_kernel", "fused_recurrent_hgrn_"

BUGS = [
    Bug("padding counts as 0", L + "softmax", _SOFTMAX + "forward_kernel", '-float("inf")', "0.0"),
    Bug("the maximum is not subtracted", L + "softmax", _SOFTMAX + "forward_kernel", "x - m", "x"),
    Bug("the mask is one too long", L + "softmax", _SOFTMAX + "forward_kernel", "< n_cols", "<= n_cols"),
    Bug("a summed load has no `other`", L + "softmax", _SOFTMAX + "backward_kernel", ", other=0.0", ""),
    Bug("a sign in the derivative", L + "SwiGLU", "_swiglu_backward_kernel", "1 - sig_a", "1 + sig_a"),
    Bug("the cube's derivative lacks its 3", L + "GeGLU", "_geglu_tanh_backward_kernel", "3 * 0.044715", "0.044715", 1),
    Bug(
        "two digits are swapped", L + "GeGLU", "_geglu_tanh_forward_kernel", "0.044715 * a_cubed", "0.044175 * a_cubed"
    ),
    Bug("the gradient is not gated", L + "squared ReLU", "_relu_squared_backward_kernel", "2 * relu_x", "2 * x_row"),
    Bug(
        "the gradient is taken to be contiguous",
        L + "squared ReLU",
        "LigerReLUSquaredFunction",
        "@ensure_contiguous",
        "",
        1,
    ),
    Bug(
        "partial sums start from `empty`",
        L + "dynamic tanh",
        "_dyt_bwd_kernel",
        "tl.zeros((BLOCK_N,), dtype=tl.float32)",
        "tl.load(DG + start_row_id * N + col, mask=mask, other=0.0)",
    ),
    Bug(
        "ε is outside the root",
        L + "RMS norm",
        "_rms_norm_forward_kernel",
        "rsqrt(mean_square + eps)",
        "1 / (tl.sqrt(mean_square) + eps)",
    ),
    Bug("the mean divides by the tile", L + "RMS norm", "_rms_norm_forward_kernel", "/ n_cols", "/ BLOCK_SIZE"),
    Bug("a program keeps only its last row's dW", L + "RMS norm", "_rms_norm_backward_kernel", "dW_row +=", "dW_row ="),
    Bug(
        "the backward pass forgets the offset",
        L + "RMS norm, Gemma's",
        "_rms_norm_backward_kernel",
        "cast(offset",
        "cast(0.0",
    ),
    Bug("padding enters the variance", L + "layer norm", _LAYER + "forward_kernel", "where(mask,", "where(True,"),
    Bug("rows for a program are rounded down", L + "layer norm", "layer_norm_backward", "math.ceil", "math.floor"),
    Bug("ε is left out", L + "layer norm", _LAYER + "forward_kernel", "cast(eps", "cast(0.0"),
    Bug("a store in place of an atomic", L + "group norm", _GROUP + "backward_kernel", "tl.atomic_add", "tl.store"),
    Bug("atomics add to `empty`", L + "group norm", "group_norm_backward", "torch.zeros", "torch.empty"),
    Bug("the backward pass turns the same way", L + "rotary embedding", "rope_backward", "=True", "=False"),
    Bug(
        "ignored rows count in the mean",
        L + "cross-entropy, smoothed",
        "cross_entropy_forward",
        "target_mask.sum().item()",
        "len(target)",
    ),
    Bug("smoothing is spread over the tile", L + "cross-entropy, smoothed", _LOSS, "/ n_cols", "/ BLOCK_SIZE"),
    Bug(
        "the arriving gradient is taken to be 1",
        L + "cross-entropy",
        "_cross_entropy_backward",
        "elif torch.equal",
        "elif True or torch.equal",
    ),
    Bug("the gradient's sign is turned", L + "total variation", "_tv_distance_kernel", "p > q", "p < q"),
    Bug("repeated indices overwrite", L + "embedding", "embedding_backward_kernel", "tl.atomic_add", "tl.store"),
    Bug("the threshold is at 0.01", F + "ELU plus 1", "elu_p1_fwd_kernel", ">= 0", ">= 0.01"),
    Bug("ε is left out", F + "L2 norm", "l2norm_fwd_kernel", " + eps", ""),
    Bug("the last rows are not masked", F + "L2 norm", "l2norm_fwd_kernel", "mask=m_t)", "mask=None)"),
    Bug("the last chunk counts as full", F + "mean pooling", "mean_pooling_fwd_kernel", "min(BT, T - i_t * BT)", "BT"),
    Bug("the decay is in base 2", F + "HGRN, recurrent", _HGRN + "fwd_kernel", "exp(b_g)", "tl.exp2(b_g)"),
    Bug("the backward loop stops a step early", F + "HGRN, recurrent", _HGRN + "bwd_kernel", "-1, -1)", "0, -1)"),
    Bug(
        "β does not advance over heads",
        F + "delta rule, recurrent",
        "fused_recurrent_delta_rule_fwd_kernel",
        "p_beta += H *",
        "p_beta +=",
    ),
    Bug("the padding is finite", F + "softmax", "softmax_fwd_kernel", "-float('inf')", "-1e4"),
]

BY_NAME = {bug.name: bug for bug in BUGS}
