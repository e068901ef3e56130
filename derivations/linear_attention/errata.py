"""Misprints in Mamba-2 and in Gated Linear Attention, in our letters."""

from paper2kernel.proof import Eq, diag, erratum

from .backpropagation import dO
from .backward import chunk_state_gradient, whole
from .decays import K, Q, V, b, chunk, gamma_C, initial, n, rho, since_start
from .forms import O, quadratic_form
from .gradients import dS

unmasked = erratum(
    "linear_attention.erratum_unmasked",
    Eq(O, diag(since_start) @ Q @ initial + Q @ K.T @ V),
    correction=quadratic_form,
    description="The last line multiplies the values by the scores G = QKᵀ, where the masked scores M belong. The term "
    "for an initial state is ours.",
    report="https://github.com/state-spaces/mamba/issues/350",
)

wrong_decay = erratum(
    "linear_attention.erratum_state_gradient",
    Eq(dS[b[n]], gamma_C[n] * dS[b[n + 1]] + (diag(rho[n]) @ Q[chunk]).T @ dO[chunk]),
    given=whole,
    correction=chunk_state_gradient,
    description="The queries are scaled by the decay to the chunk's end (the paper's Γ, our ρ). They need the decay "
    "from its start (its Λ, our γ). The paper has a decay for each channel; here all channels have the same.",
    report=None,
)
