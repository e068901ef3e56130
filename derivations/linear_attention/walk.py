"""The walk back over all the chunks, which carries the state's gradient from the last edge to the first.

The argument is written for any step across a chunk, so it holds for the delta rule too.
"""

from collections.abc import Callable
from typing import Any

from paper2kernel.proof import Eq, ForAllEntries, Proof, Size, Term, Theorem, block, define, diag, loop, theorem

from .backpropagation import dfinal, dO, m
from .backward import chunk_state_gradient
from .decays import Q, T, b, c, f, gamma, gamma_C, keys, n, values
from .gradients import dS, last_gradient

N = Size("N")  # the number of chunks
covered = Eq(T, b[N])  # they make up the whole sequence
Step = Callable[[Any, Term], Any]  # from the gradient of the state that leaves a chunk, to that of the one that enters


def back_over_chunks(step: Step) -> tuple[Any, Any]:
    """A loop from the last chunk to the first; and its states, numbered as the edges are."""
    walk = loop(r"\hat B", m, shape=(keys, values), start=dfinal, step=lambda B: step(B[m], N - 1 - m))
    return walk, define(r"d\hat S", n, walk[N - n])


def meets(walk: Any, dS: Any) -> Any:
    """After m chunks, the walk holds the gradient that the recurrence has at that edge."""
    return ForAllEntries(Eq(walk[m], dS[b[N - m]]))


def meet(proof: Proof, walk: Any, dS: Any, step: Step, last_gradient: Theorem, one_chunk: Theorem) -> None:
    base, more = proof.induction(m)
    entry = base.arbitrary(f).arbitrary(c)
    entry.start(walk[0])
    entry.equals(dS[T], "Both start from the final state's gradient.", by=[walk, last_gradient])
    entry.equals(dS[b[N]], "The last chunk ends with the sequence.", by=covered)
    entry = more.arbitrary(f).arbitrary(c)
    entry.start(walk[m + 1])
    last = N - 1 - m  # the last chunk that is still to be crossed
    entry.equals(step(dS[b[last + 1]], last), "One more chunk.", by=[walk, more.hypothesis])
    entry.equals(dS[b[last]], "That is the gradient where it starts.", by=one_chunk.at({n: last}))


def _back(leaving: Any, n: Term) -> Any:
    rows = block(b, n)
    return gamma_C[n] * leaving + (diag(gamma[n]) @ Q[rows]).T @ dO[rows]


walk, carried = back_over_chunks(_back)


@theorem("", meets(walk, dS), given=[covered, m >= 0, m <= N])
def chunks_back(proof: Proof) -> None:
    """After m chunks, the walk back holds the gradient of the state that enters them."""
    meet(proof, walk, dS, _back, last_gradient, chunk_state_gradient)


_edge = Eq(carried[n], dS[b[n]])


@theorem("linear_attention.gradients", _edge, given=[covered, n >= 0, n <= N, *_edge.ranges])
def chunkwise_backward(proof: Proof) -> None:
    """The walk back meets the recurrence's gradient at the edge of every chunk, whatever their number and sizes."""
    proof.conclude("Edge n is N − n chunks from the end.", by=[carried, chunks_back.at({m: N - n})])
