"""Misprints in Gated DeltaNet, as public reports quote them, in our letters."""

from paper2kernel.proof import Eq, diag, erratum, tril

from ..linear_attention.decays import K, Q, b, chunk, gamma, n
from .forms import D, O, S, beta, chunk_output
from .wy import A, W, wy_system

plain_mask = erratum(
    "gated_delta_rule.erratum_mask",
    Eq(O[chunk], diag(gamma[n]) @ Q[chunk] @ S[b[n]] + tril(Q[chunk] @ K[chunk].T) @ D[chunk]),
    given=[n >= 0],
    correction=chunk_output,
    description="The output has the plain causal mask M where the mask of decays Γ belongs, so within a chunk nothing "
    "is forgotten.",
    report="https://github.com/NVlabs/GatedDeltaNet/issues/15",
)

wrong_sign = erratum(
    "gated_delta_rule.erratum_sign",
    Eq(W - A @ W, diag(beta) @ K),
    correction=wy_system,
    description="An early version finds W by inverting I − A. The matrix to invert is I + A.",
    report="https://github.com/fla-org/flash-linear-attention/issues/191",
)
