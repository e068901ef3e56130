"""Attention, as Algorithm 0 computes it, and as Appendix B.1 rewrites it.

Row i is a query and column j a key. The paper has N of each and d features throughout; here the queries and the values
have sizes of their own.
"""

from paper2kernel.proof import (
    Axis,
    Edges,
    Eq,
    Matrix,
    MatrixTerm,
    Proof,
    Real,
    Size,
    Sum,
    Term,
    block,
    diag,
    exp,
    indices,
    log,
    named,
    rowsum,
    softmax,
    theorem,
)

i, j, k, c, f, t, r = indices("i j k c f t r")
N, N_q, d, d_v = Size("N"), Size("N_q"), Size("d"), Size("d_v")
queries, keys, features, value_features = Axis(i, N_q), Axis(j, N), Axis(f, d), Axis(c, d_v)
Q, K, V = Matrix("Q", queries, features), Matrix("K", keys, features), Matrix("V", keys, value_features)
tau = Real(r"\tau")

dot = named("X", Q @ K.T)
S = named("S", tau * dot)
L = named("L", rowsum(exp(S)))
P = named("P", diag(L) ** -1 @ exp(S))
O = named("O", P @ V)
logsumexp = named(r"\Lambda", log(L))  # FlashAttention-2 calls it L

# Any split of the keys into T_c blocks, and of the queries into T_r.
b, a = Edges("b"), Edges("a")
T_c, T_r = Size("T_c"), Size("T_r")
keys_covered, queries_covered = Eq(N, b[T_c]), Eq(N_q, a[T_r])
tile, row_tile = block(b, t), block(a, r)
every_key = slice(None)


def over_block(body: Term) -> Term:
    """The sum over the keys j of block t."""
    return Sum(j, b[t], b[t + 1], body)


def sum_over(span: slice, shift: Term) -> MatrixTerm:
    """Each row's sum of shifted exponentials, over some of the keys."""
    return rowsum(exp(S[:, span] - shift))


def values_over(span: slice, shift: Term) -> MatrixTerm:
    """The values of those keys, weighted by those exponentials."""
    return exp(S[:, span] - shift) @ V[span]


def quotient(shift: Term) -> MatrixTerm:
    """The two sums over every key, one divided by the other."""
    return diag(sum_over(every_key, shift)) ** -1 @ values_over(every_key, shift)


shift = Real("m")


@theorem("flash_attention.algorithm_0", Eq(O, softmax(tau * Q @ K.T) @ V))
def is_attention(proof: Proof) -> None:
    """The steps from X to O are attention, as the paper writes it in one line."""
    proof.equals(diag(rowsum(exp(S))) ** -1 @ exp(S) @ V, "Put in O, P and L.", by=[O, P, L])
    proof.equals(softmax(S) @ V, "Softmax divides each row of exponentials by its sum.")
    proof.conclude("Put in the scores.", by=[S, dot])


@theorem("flash_attention.equation_1", Eq(rowsum(P), 1))
def rows_sum_to_one(proof: Proof) -> None:
    """One number for each row normalizes it."""
    proof.equals(rowsum(exp(S)) / L, "All entries of a row share one denominator.", by=P)
    proof.equals(1, "It is their sum.", by=L)


@theorem("flash_attention.equation_2", Eq(quotient(shift), O))
def output_as_quotient(proof: Proof) -> None:
    """An output is a quotient of two sums over the keys, with any common shift. No row of P need be stored."""
    proof.equals(diag(L) ** -1 @ exp(S) @ V, "The shift cancels.", by=L)
    proof.equals(O, "Divide each term instead of their sum.", by=[O, P])
