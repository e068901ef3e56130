"""Misprints in Mamba-2 and in Gated Linear Attention, in our letters."""

from paper2kernel.proof import Eq, ForAll, diag, erratum

from .backpropagation import dO
from .backward import chunk_state_gradient, whole
from .decays import K, Q, V, a, b, chunk, gamma_C, i, initial, n, rho, since_start
from .forms import O, quadratic_form
from .gradients import dS

decaying = ForAll(i, 0, b[n + 1], a[i] < 0)  # a counterexample must have decays that the papers allow

unmasked = erratum(
    "linear_attention.erratum_unmasked",
    Eq(O, diag(since_start) @ Q @ initial + Q @ K.T @ V),
    correction=quadratic_form,
    description="The paper forms G = QKᵀ and M = f(G), and then Y = GV, where Y = MV belongs. Here f applies the mask "
    "of decays. That choice is ours, and so is the term for an initial state.",
    report="https://github.com/state-spaces/mamba/issues/350",
)

wrong_decay = erratum(
    "linear_attention.erratum_state_gradient",
    Eq(dS[b[n]], gamma_C[n] * dS[b[n + 1]] + (diag(rho[n]) @ Q[chunk]).T @ dO[chunk]),
    given=[*whole, decaying],
    correction=chunk_state_gradient,
    description="The queries are scaled by the decay to the chunk's end (the paper's Γ, our ρ). They need the decay "
    "from its start (its Λ, our γ). The paper has a decay for each channel; here all channels have the same.",
    report=None,
)
