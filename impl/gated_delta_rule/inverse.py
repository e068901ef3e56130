"""The inverse of a unit lower triangular tile, by matrix products alone."""

import triton
import triton.language as tl

from ..attention.matrices import matmul


@triton.jit
def unit_lower_inverse(A: tl.tensor) -> tl.tensor:
    """X = (I + A)⁻¹ for a strictly lower triangular A, whose side is a power of two (gated_delta_rule.inverse).

    X starts as the inverse of the 2 × 2 blocks on the diagonal, and each round doubles the blocks:

        ⎡L₁  0 ⎤⁻¹   ⎡    X₁       0 ⎤
        ⎣A₂₁ L₂⎦   = ⎣−X₂ A₂₁ X₁   X₂⎦

    Every X on the way is made of blocks of the answer, so it is no larger. The powers of A, which a series for the
    inverse would form, reach 10¹⁷ when 64 keys are equal.
    """
    C: tl.constexpr = A.shape[0]
    i, j = tl.arange(0, C)[:, None], tl.arange(0, C)[None, :]
    X = tl.where(i == j, 1.0, tl.where(i // 2 == j // 2, -A.to(tl.float32), 0.0))
    for level in tl.static_range(1, C.value.bit_length() - 1):
        corner = (i >> level) ^ (j >> level) == 1  # in one block of the next size, but not of this one
        X = matmul(tl.where(corner, -matmul(X, A), 0.0), X.to(A.dtype), X)
    return X
