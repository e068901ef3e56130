"""The listing of Figure 1, on a length that its chunk size does not divide."""

from paper2kernel.proof import Eq, Min, Proof, Sum, Term, ceil_div, erratum, exp, theorem
from paper2kernel.proof.lemmas import sum_of_blocks

from .chunks import T, covers, over_chunk, t
from .memory import C
from .streams import attention, i, lazy_division, n, s, v


def _over_slices(body: Term) -> Term:
    start = Min(t * C, n - C)  # JAX moves a slice that would overrun the array back inside it
    return Sum(t, 0, ceil_div(n, C), Sum(i, start, start + C, body))


def _over_chunks(body: Term) -> Term:
    return Sum(t, 0, T, over_chunk(body))


@theorem(
    "memory_efficient_attention.chunked",
    Eq(_over_chunks(exp(s[i]) * v[i]) / _over_chunks(exp(s[i])), attention),
    given=[covers],
)
def whole_chunks(proof: Proof) -> None:
    """Chunks that do not overlap give attention, even if the last is short."""
    proof.have(_over_chunks(exp(s[i])) > 0, "The denominator is a sum of exponentials.", by=sum_of_blocks)
    joined = Sum(i, 0, n, exp(s[i]) * v[i]) / Sum(i, 0, n, exp(s[i]))
    proof.equals(joined, "The chunks join.", by=[sum_of_blocks, covers])
    proof.conclude("This is attention, divided last.", by=lazy_division)


partial_chunk = erratum(
    "memory_efficient_attention.erratum_partial_chunk",
    Eq(_over_slices(exp(s[i]) * v[i]) / _over_slices(exp(s[i])), attention),
    given=[n >= C],
    correction=whole_chunks,
    description=(
        "The listing cuts every chunk to the full size with dynamic_slice, which moves an overrunning slice back. "
        "A last, partial chunk then overlaps the one before it, and some keys count twice. "
        "The paper's own lengths are powers of two, so its results are not affected. "
        "This follows from the listing and from JAX's documentation; we have not run the listing."
    ),
)
