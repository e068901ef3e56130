"""The numbers in the chapter are what the reference computes."""

import numpy as np
import pytest
import torch

from paper2kernel.workspace.impl.linear_attention import reference
from paper2kernel.workspace.tests.linear_attention.pages import Page, matrix

Q, K = np.array([[1.0, 0], [1, 1], [1, 0]]), np.array([[1.0, 0], [0, 1], [1, 0]])
V, halves, empty = np.array([[4.0], [2], [6]]), np.log([0.5] * 3), np.zeros((2, 1))
O, states = map(np.stack, zip(*reference.steps(Q, K, V, halves, empty), strict=True))
index, chunks, backward = (Page(f"linear_attention/{name}") for name in ("index", "chunks", "backward"))


def test_the_two_ways_to_an_output():
    outputs, S = reference.recurrent(np.array([[3.0, 1]] * 2), K[:2], V[:2], np.zeros(2), empty)
    index.says(r"The query (3, 1) has the scores # and #", *K[:2] @ [3, 1])
    index.says(r"3 \times 4 + 1 \times 2 = #", outputs[1])
    index.says("# + # = #", *K[:2] * V[:2], S)


def test_the_recurrence():
    rows = {"Old state, halved": [empty, *states[:2] / 2], "Key": K, "Value": V, "New state": states, "Query": Q}
    for label, cells in (rows | {"Output": O}).items():
        index.row(label, cells)
    _, S = reference.recurrent(Q[:1], K[1:2], np.array([[3.0]]), np.array([-np.inf]), states[-1])
    index.says("wiped out, so it is #", S)


def test_the_quadratic_form():
    gamma, _, Gamma = reference.decays(halves)
    P = Q @ K.T * Gamma
    index.says("e^{g_3 - g_1} = #", Gamma[2, 0])
    index.says(rf"\Gamma = {matrix(Gamma)} \qquad Q K^\top = {matrix(Q @ K.T)}")
    index.says("becomes #, and with the values # it gives # + # + # = #", P[2], V, *P[2] * V[:, 0], O[2])
    index.says("that would be #, # and #", *gamma)
    index.says("scores # under the mask # are #", K @ Q[1], Gamma[1], P[1])
    index.says("they give # + # + # = #", *P[1] * V[:, 0], O[1])


def test_a_chunk():
    (gamma, rho, Gamma), S = reference.decays(halves[1:]), states[0]
    P = Q[1:] @ K[1:].T * Gamma
    chunks.row("Its query", Q[1:])
    chunks.says("| What that reads in # | # | # |", S, *Q[1:] @ S)
    chunks.row(r"Decay so far, \gamma", gamma)
    chunks.row("Part from the state", gamma * Q[1:] @ S)
    chunks.row("Masked scores", P)
    chunks.row("Part from the chunk", P @ V[1:])
    chunks.row("Output", O[1:])
    chunks.says(r"| Entering state | # | \gamma_C = # | # |", S, gamma[-1], gamma[-1] * S)
    for t, (written, decay) in enumerate(zip(K[1:] * V[1:], rho, strict=True), start=1):
        chunks.says(rf"| Token {t} | # | \rho_{t} = # | # |", written, decay, decay * written)
    chunks.says("add up to #", states[-1])


def test_the_costs():
    T, d, C = 32768, 128, 64
    chunkwise = T // C * (2 * C * C * d + 2 * C * d * d)
    chunks.says("T = #, d = # and C = #, that is # times less", T, d, C, round(2 * T * T * d / chunkwise))
    chunks.says("It is # times", chunkwise / (2 * T * d * d))


def test_what_floats_spoil():
    with np.errstate(over="ignore"):
        factors = np.exp(-np.cumsum(np.full(64, -2, dtype=np.float32)))
    tokens = np.isinf(factors).argmax() + 1
    chunks.says("e^{#} after # tokens", 2 * tokens, tokens)
    g = np.cumsum(np.array([-50] * 128 + [-0.01], dtype=np.float32))
    chunks.says("g is #. Floats of that size are about # apart", g[-2], round(float(np.spacing(-g[-2])), 4))
    chunks.says("comes back as #", round(float(g[-1] - g[-2]), 5))
    chunks.says("the row is #", reference.decays(np.array([-1, -np.inf, -1]))[2][-1].round(3))


def test_the_gradients_a_token_at_a_time():
    dO = np.array([[0.0], [1], [1]])

    def from_token(t):
        return reference.quadratic_backward(Q[t:], K[t:], V[t:], halves[t:], [empty, *states][t], dO[t:], empty)

    whole, later = from_token(0), np.stack([from_token(1).dS, from_token(2).dS, empty])[..., 0]
    backward.says("the values' gradients are #", whole.dV)
    rows = {"From later tokens": later, "From its query": Q * dO, "Their sum, G_t": later + Q * dO}
    for label, cells in (rows | {"Key": K, "dV_t": whole.dV}).items():
        backward.row(label, cells[::-1])
    backward.says("S_2 = #, and dS_2 = #. Their overlap is #", states[1], later[1], whole.dlog_alpha[2])

    raised, after = map(np.stack, zip(*reference.steps(Q, K, V + np.eye(3, 1), halves, empty), strict=True))
    backward.row("Change in the state", after - states)
    backward.row("The loss gains", dO * (raised - O))
    backward.row("Still to gain", ((after - states)[..., 0] * later).sum(axis=1))
    backward.says("opens with dV_0 = #", whole.dV[0])


def test_the_gradients_of_a_chunk():
    q, k, v, S = np.array([[1.0, 1], [1, 2]]), K[1:], V[1:], states[0]
    dO, dS, (gamma, rho, Gamma) = np.array([[0.0], [1]]), np.array([[3.0], [4]]), reference.decays(halves[1:])

    def gradients(v=v, S=S, dO=dO, dS=dS):
        return reference.quadratic_backward(q, k, v, halves[1:], S, dO, dS)

    whole, E = gradients(), dO @ v.T * Gamma
    backward.says("its gradient is # # + # # = #", gamma[1], dS, gamma[1], q[1], whole.dS)
    backward.says("| What its key reads in # | # | # |", dS, *k @ dS)
    backward.row(r"Decay to come, \rho", rho)
    backward.row("Part through the state", gradients(dO=0 * dO).dV)
    backward.row("Part from token 2's masked score", gradients(dS=empty).dV)
    backward.row("dV", whole.dV)
    backward.says("so its gradient is #. Its score for itself has the gradient #", *E[1])
    backward.says("it gets # # + # #. That makes #", E[1, 0], k[0], E[1, 1], k[1], whole.dQ[1])
    for written, only in {"before the chunk": {"v": 0 * v}, "by token j": {"S": empty}}.items():
        backward.row(f"{written} | by token i", gradients(**only, dS=empty).dlog_alpha[1:])
        backward.row(f"{written} | after the chunk", gradients(**only, dO=0 * dO).dlog_alpha[1:])
    backward.says("da_2 = #", whole.dlog_alpha[1])


@pytest.mark.claim("linear_attention.gradients")
@pytest.mark.parametrize(("log_decay", "ruined"), [(-0.1, False), (-30, True)])
def test_the_shortcut_for_the_decays_is_ruined_by_strong_ones(log_decay, ruined):
    q, k, v, dO = np.random.default_rng(0).normal(size=(4, 16, 4))
    zero = np.zeros((4, 4))
    exact = reference.quadratic_backward(q, k, v, np.full(16, float(log_decay)), zero, dO, zero)
    terms = (q * exact.dQ.astype(np.float32) - k * exact.dK.astype(np.float32)).sum(axis=1)
    error = abs(np.cumsum(terms[::-1])[::-1] - exact.dlog_alpha).max() / abs(exact.dlog_alpha).max()
    assert error > 1e3 if ruined else error < 1e-5


def test_the_kernels_examples():
    kernel, log_alpha = Page("linear_attention/kernel"), np.array([-1.0, -2, -3])
    *_, Gamma = reference.decays(log_alpha)
    kernel.says("For the log decays #", log_alpha)
    kernel.says("its running sums are #", np.log(Gamma[:, 0]))
    rounded = float(torch.tensor(1.003).bfloat16())
    Page("linear_attention/backward").says(
        "is 1.003, the first takes #, the nearest bfloat16 number, and the second takes #", rounded, 1.003 - rounded
    )
