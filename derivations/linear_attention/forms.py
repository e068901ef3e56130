"""The recurrent, the quadratic and the chunkwise form of linear attention.

What is written as a function of S and of the values holds for the delta rule too, which writes other values.
"""

from typing import Any

from paper2kernel.proof import (
    Eq,
    Proof,
    Sum,
    Term,
    Theorem,
    as_matrix,
    decide,
    define,
    diag,
    exp,
    loop,
    split,
    theorem,
)

from .decays import (
    Gamma,
    K,
    Q,
    V,
    a,
    b,
    c,
    chunk,
    g,
    gamma,
    gamma_C,
    i,
    in_chunk,
    initial,
    j,
    keys,
    n,
    one_more_decay,
    rho,
    s,
    since_start,
    t,
    tokens,
    values,
)

S = loop("S", t, shape=(keys, values), start=initial, step=lambda S: exp(a[t]) * S[t] + K[t].T @ V[t])
O = as_matrix(define("O", i, Q[i] @ S[i + 1]), tokens, values)
P = define("P^{(@)}", n, Q[chunk] @ K[chunk].T * Gamma[chunk, chunk])


def held(S: Any, V: Any, end: Term) -> Any:
    """What the state should be at `end`, given the state at s."""
    return exp(g[end] - g[s]) * S[s] + Sum(j, s, end, exp(g[end] - g[j + 1]) * (K[j].T @ V[j]))


def unroll(proof: Proof, S: Any, V: Any, one_step: Any) -> None:
    base, step = proof.induction(t, start=s)
    base.conclude("Nothing has happened yet.")
    step.equals(exp(a[t]) * S[t] + K[t].T @ V[t], "One more token.", by=one_step)
    step.equals(exp(a[t]) * held(S, V, t) + K[t].T @ V[t], "The induction hypothesis.", by=step.hypothesis)
    decayed = exp(g[t + 1] - g[t]) * held(S, V, t)
    step.equals(decayed + K[t].T @ V[t], "Write the new decay with g.", by=one_more_decay.at({t: t}))
    step.conclude("It joins each exponent, and the new token joins the sum.", by=split(t))


@theorem("linear_attention.duality", Eq(S[t], held(S, V, t)), given=[s >= 0, s <= t])
def state(proof: Proof) -> None:
    """The state holds an earlier state and what each token since has written, under all the decays since."""
    unroll(proof, S, V, S)


_quadratic = Eq(O, diag(since_start) @ Q @ initial + (Q @ K.T * Gamma) @ V)


@theorem("linear_attention.duality", _quadratic, given=_quadratic.ranges)
def quadratic_form(proof: Proof) -> None:
    """The recurrence's outputs are those of attention with no softmax, under the mask of decays."""
    earlier = Sum(j, 0, i + 1, exp(g[i + 1] - g[j + 1]) * (Q[i] @ K[j].T) * V[j, c])
    from_start = since_start[i] * (Q @ initial)[i, c]
    proof.equals(from_start + earlier, "Put in what the state holds.", by=[O, state.at({s: 0}), S, since_start])
    proof.conclude("The mask has these decays, and 0 for later tokens.", by=[split(i + 1), Gamma, decide])


def seen(S: Any, V: Any) -> Term:
    """The state that token i reads, from the one that enters its chunk."""
    return Eq(S[i + 1], gamma[n, i] * S[b[n]] + Sum(j, b[n], b[n + 1], Gamma[i, j] * (K[j].T @ V[j])))


def see(proof: Proof, state: Theorem) -> None:
    by = [state.at({s: b[n], t: i + 1}), gamma, split(i + 1), Gamma, decide]
    proof.conclude("Unroll from the chunk's start. The mask is 0 for its later tokens.", by=by)


@theorem("", seen(S, V), given=[n >= 0, in_chunk.covers(i)])
def state_in_chunk(proof: Proof) -> None:
    """A token reads the state that entered its chunk, and what the chunk has written so far."""
    see(proof, state)


_output = Eq(O[chunk], diag(gamma[n]) @ Q[chunk] @ S[b[n]] + P[n] @ V[chunk])


@theorem("linear_attention.chunkwise", _output, given=[n >= 0, *_output.ranges])
def chunk_output(proof: Proof) -> None:
    """A chunk's outputs come from the state that enters it, and from attention within it."""
    proof.conclude("Multiply each query by the state that it reads.", by=[O, state_in_chunk, P])


def leaving(entering: Any, written: Any) -> Any:
    """The state that leaves chunk n."""
    return gamma_C[n] * entering + (diag(rho[n]) @ K[chunk]).T @ written


@theorem("linear_attention.chunkwise", Eq(S[b[n + 1]], leaving(S[b[n]], V[chunk])), given=[n >= 0])
def chunk_state(proof: Proof) -> None:
    """One matrix product takes the state across a whole chunk."""
    proof.conclude("Unroll from the chunk's start to its end.", by=[state.at({s: b[n], t: b[n + 1]}), gamma_C, rho])


carried = loop(r"\hat S", n, shape=(keys, values), start=initial, step=lambda S: leaving(S[n], V[chunk]))


@theorem("linear_attention.chunkwise", Eq(carried[n], S[b[n]]), given=[n >= 0])
def chunkwise(proof: Proof) -> None:
    """The walk over chunks meets the recurrence at the edge of every chunk, whatever their sizes."""
    base, step = proof.induction(n)
    base.equals(S[0], "Both start from the initial state.", by=[carried, S])
    base.conclude("The first chunk starts at token 0.")
    step.equals(leaving(S[b[n]], V[chunk]), "One more chunk.", by=[carried, step.hypothesis])
    step.conclude("That is the state which leaves it.", by=chunk_state)
