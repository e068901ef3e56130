"""The symbols of both recurrences, and their decays."""

from paper2kernel.proof import (
    Axis,
    Edges,
    Eq,
    Matrix,
    Proof,
    Size,
    Sum,
    as_matrix,
    block,
    define,
    exp,
    indices,
    split,
    theorem,
    where,
)

i, j, t, f, c = indices("i j t f c")  # three tokens, a channel of the keys, and one of the values
s, n = indices("s n")  # where a run of tokens starts; a chunk
T, d_k, d_v = Size("T"), Size("d_k"), Size("d_v")
tokens, keys, values = Axis(i, T), Axis(f, d_k), Axis(c, d_v)

Q, K, V = Matrix("Q", tokens, keys), Matrix("K", tokens, keys), Matrix("V", tokens, values)
initial = Matrix(r"S^{\mathrm{in}}", keys, values)
a = Matrix("a", tokens)  # log α
b = Edges("b")
chunk = block(b, n)
in_chunk = Axis(i, b[n + 1], b[n])

g = define("g", t, Sum(i, 0, t, a[i]))
Gamma = as_matrix(define(r"\Gamma", (i, j), where(j <= i, exp(g[i + 1] - g[j + 1]), 0)), tokens, Axis(j, T))
since_start = as_matrix(define(r"\bar\gamma", i, exp(g[i + 1] - g[0])), tokens)
gamma = as_matrix(define(r"\gamma^{(@)}", (n, i), exp(g[i + 1] - g[b[n]])), in_chunk)
rho = as_matrix(define(r"\rho^{(@)}", (n, j), exp(g[b[n + 1]] - g[j + 1])), in_chunk)
gamma_C = define(r"\gamma_C^{(@)}", n, exp(g[b[n + 1]] - g[b[n]]))


@theorem("linear_attention.segment_sums", Eq(g[t] - g[s], Sum(i, s, t, a[i])), given=[s >= 0, s <= t])
def segment(proof: Proof) -> None:
    """A difference of two running sums is the sum of the terms between them."""
    proof.conclude("The terms before the segment cancel.", by=[g, split(s)])


@theorem("", Eq(g[t + 1], g[t] + a[t]), given=[t >= 0])
def one_more_decay(proof: Proof) -> None:
    """Each token adds its log decay to the running sum."""
    proof.conclude("Take off the last term.", by=[g, split(t)])
