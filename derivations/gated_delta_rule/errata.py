"""Misprints in Gated DeltaNet, in our letters."""

from paper2kernel.proof import Eq, ForAll, diag, erratum, tril

from ..linear_attention.decays import K, Q, T, a, b, chunk, gamma, i, n
from ..linear_attention.errata import decaying
from .forms import D, O, S, beta, chunk_output
from .wy import A, W, wy_system

_share = (beta[i] > 0) & (beta[i] <= 1)

plain_mask = erratum(
    "gated_delta_rule.erratum_mask",
    Eq(O[chunk], diag(gamma[n]) @ Q[chunk] @ S[b[n]] + tril(Q[chunk] @ K[chunk].T) @ D[chunk]),
    given=[n >= 0, decaying, ForAll(i, 0, b[n + 1], _share)],
    draw=lambda _: {n: 0, b: [0, 2], a: [-1, -1], beta: [1, 1]},  # chance seldom meets those hypotheses
    correction=chunk_output,
    description="The output has the plain causal mask M where the mask of decays Γ belongs, so within a chunk nothing "
    "is forgotten. The paper's state is the transpose of ours, and it writes D as its two terms.",
    report="https://github.com/NVlabs/GatedDeltaNet/issues/15",
)

wrong_sign = erratum(
    "gated_delta_rule.erratum_sign",
    Eq(W - A @ W, diag(beta) @ K),
    given=[ForAll(i, 0, T, _share)],
    correction=wy_system,
    description="As the report quotes it, an early version finds W by inverting I − A. It must invert I + A.",
    report="https://github.com/fla-org/flash-linear-attention/issues/191",
)
