"""The walk back over all the chunks, with a transposed solve in each."""

from typing import Any

from paper2kernel.proof import Eq, Proof, Term, block, diag, theorem

from ..linear_attention.backpropagation import dO, m
from ..linear_attention.backward import whole
from ..linear_attention.decays import K, Q, b, chunk, gamma, gamma_C, n, rho
from ..linear_attention.forms import P
from ..linear_attention.walk import N, back_over_chunks, covered, meet, meets
from .backward import chunk_state_gradient, dD, transposed_solution
from .forms import beta
from .gradients import dS, dV, last_gradient
from .solving import X


def _back(leaving: Any, n: Term) -> Any:
    rows = block(b, n)
    Z = X[n].T @ (diag(rho[n]) @ K[rows] @ leaving + P[n].T @ dO[rows])
    asked = (diag(gamma[n]) @ Q[rows]).T @ dO[rows] - (diag(gamma[n]) @ K[rows]).T @ (diag(beta[rows]) @ Z)
    return gamma_C[n] * leaving + asked


_one = Eq(_back(dS[b[n + 1]], n), dS[b[n]])


@theorem("", _one, given=[*whole, *_one.ranges])
def chunk_back(proof: Proof) -> None:
    """The step back across a chunk needs no gradient but that of the state which leaves it."""
    through = (diag(gamma[n]) @ Q[chunk]).T @ dO[chunk] + gamma_C[n] * dS[b[n + 1]]
    lookup = (diag(gamma[n]) @ K[chunk]).T
    proof.equals(through - lookup @ (diag(beta[chunk]) @ (X[n].T @ dD[n])), "The inner bracket is dD.", by=dD)
    proof.equals(through - lookup @ dV[chunk], "The solve gives Z, and so dV.", by=[transposed_solution, dV])
    proof.conclude("That crosses the chunk.", by=chunk_state_gradient)


walk, carried = back_over_chunks(_back)


@theorem("", meets(walk, dS), given=[covered, m >= 0, m <= N])
def chunks_back(proof: Proof) -> None:
    """After m chunks, the walk back holds the gradient of the state that enters them."""
    meet(proof, walk, dS, _back, last_gradient, chunk_back)


_edge = Eq(carried[n], dS[b[n]])


@theorem("gated_delta_rule.gradients", _edge, given=[covered, n >= 0, n <= N, *_edge.ranges])
def chunkwise_backward(proof: Proof) -> None:
    """The walk back meets the recurrence's gradient at the edge of every chunk, whatever their number and sizes."""
    proof.conclude("Edge n is N − n chunks from the end.", by=[carried, chunks_back.at({m: N - n})])
