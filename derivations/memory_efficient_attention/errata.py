"""The listing of Figure 1, on a length that its chunk size does not divide."""

from paper2kernel.proof import Eq, Min, Sum, Term, ceil_div, erratum, exp

from .chunks import chunked, t
from .memory import C
from .streams import attention, i, n, s, v


def _over_slices(body: Term) -> Term:
    start = Min(t * C, n - C)  # JAX moves a slice that would overrun the array back inside it
    return Sum(t, 0, ceil_div(n, C), Sum(i, start, start + C, body))


partial_chunk = erratum(
    "memory_efficient_attention.erratum_partial_chunk",
    Eq(_over_slices(exp(s[i]) * v[i]) / _over_slices(exp(s[i])), attention),
    given=[n >= C],
    correction=chunked,
    description=(
        "The listing cuts every chunk to the full size with dynamic_slice, which moves an overrunning slice back. "
        "A last, partial chunk then overlaps the one before it, and some keys count twice. "
        "The paper's own lengths are powers of two, so its results are not affected. "
        "This follows from the listing and from JAX's documentation; we have not run the listing."
    ),
)
