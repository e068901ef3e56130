"""The numbers in the chapter are what the reference computes."""

import numpy as np

from paper2kernel.workspace.impl.gated_delta_rule import reference
from paper2kernel.workspace.impl.linear_attention import reference as linear
from paper2kernel.workspace.tests.linear_attention.pages import Page, matrix

K, V = np.array([[1, 0], [0.6, 0.8], [1, 0]]), np.array([[5.0], [8], [6]])
no_decay, ones, empty = np.zeros(3), np.ones(3), np.zeros((2, 1))
chunk = K[1:], V[1:], np.log([0.5, 0.5]), np.array([0.5, 0.5]), np.array([[20.0], [0]])  # K, V, log α, β and S
index, chunks, backward = (Page(f"gated_delta_rule/{name}") for name in ("index", "chunks", "backward"))


def test_overwriting():
    k, v = np.array([[1.0, 0], [0, 1], [1, 0]]), np.array([[4.0], [2], [6]])
    index.says("ends with the state #", linear.recurrent(k, k, v, no_decay, empty)[1])
    index.says("token gives #", linear.recurrent(k, k, v, np.array([0, 0, -np.inf]), empty)[1])
    D, _, _ = reference.corrected_values(k, v, no_decay, ones, empty)
    states = [S for _, S in reference.steps(k, k, v, no_decay, ones, empty)]
    for label, cells in {"Key": k, "Value": v, "The key reads": v - D, "Written": D, "New state": states}.items():
        index.row(label, cells)
    index.says("the state is #", reference.recurrent(k, k, v, no_decay, np.array([1, 1, 0.5]), empty)[1])
    index.says("which gives #", reference.recurrent(k, k, v, np.log([1, 1, 0.5]), ones, empty)[1])


def test_a_long_key():
    k = np.array([[2.0, 0]] * 2)
    (first, S), (second, _) = reference.steps(k, k, np.full((2, 1), 4.0), no_decay[:2], ones[:2], empty)
    index.says("The state becomes #, and that key reads #", S, first)
    index.says("and the key reads #", second)


def test_the_triangular_system():
    (D, X, _), A = reference.corrected_values(K, V, no_decay, ones, empty), reference.strict(K @ K.T)
    chunks.says("| D_0 = # | # |", V[0], D[0])
    chunks.says("| D_1 = # - # D_0 | # |", V[1], A[1, 0], D[1])
    chunks.says("| D_2 = # - # D_0 - # D_1 | # |", V[2], *A[2, :2], D[2])
    chunks.says("D_1 = V_1 - # V_0 D_2 = V_2 - # V_1 - # V_0", -X[1, 0], -X[2, 1], -X[2, 0])
    chunks.says(rf"A = {matrix(A)} \qquad X = {matrix(X)}")
    chunks.says("- 2 (1, 0) = #", reference.recurrent(K, K, V, no_decay, ones, empty)[1])


def test_a_chunk_with_a_state_and_decays():
    (k, v, log_alpha, beta, S), (D, X, R) = chunk, reference.corrected_values(*chunk)
    chunks.row("Value", v)
    chunks.says("| What its key reads in # | # | # |", S, *k @ S)
    chunks.row(r"Decay so far, \gamma", linear.decays(log_alpha)[0])
    chunks.row("The rest, R", R)
    chunks.row("What it reads from the chunk", R - D / beta[:, None])
    chunks.row("Half of what is missing, D", D)
    chunks.says("A_{2,1} = #", -X[1, 0])


def test_the_wy_form():
    first, second = (np.eye(2) - np.outer(k, k) for k in K[:2])
    chunks.says(rf"\Pi_1 = {matrix(first)} \qquad \Pi_2 = {matrix(second @ first)}")
    chunks.says(r"reads in \Pi_1, which is #", reference.wy(K, ones)[1])


def test_the_transposed_system():
    inputs = K, K, V, no_decay
    dO, A = np.array([[0.0], [0], [1]]), reference.strict(K @ K.T)
    dD = linear.quadratic_backward(*inputs, empty, dO, empty).dV
    Z = reference.quadratic_backward(*inputs, ones, empty, dO, empty).dV
    backward.says("gradients must be #", Z)
    backward.says("three keys are #", dD)
    backward.says("| 2 | # | | # |", dD[2], Z[2])
    backward.says("| 1 | # | -# Z_2 | # |", dD[1], A[2, 1], Z[1])
    backward.says("| 0 | # | -# Z_1 - # Z_2 | # |", dD[0], *A[1:, 0], Z[0])


def test_the_gradients_of_a_chunk():
    (k, _, log_alpha, beta, S), (D, _, R), dO = chunk, reference.corrected_values(*chunk), np.array([[0.0], [1]])
    (gamma, rho, Gamma), whole = linear.decays(log_alpha), reference.quadratic_backward(k, *chunk, dO, empty)
    Z = whole.dV / beta[:, None]
    E, F = dO @ D.T * Gamma, -reference.strict(Z @ D.T) * Gamma
    backward.says("masked scores, #", (k @ k.T * Gamma)[1])
    backward.says("Z_2 = #", Z[1])
    backward.says("Z_1 = 0.3 - 0.15 = #. So dV = #", Z[0], whole.dV)
    backward.says("D = #. So the last row of E is #, and F_{2,1} = #", D, E[1], F[1, 0])
    scaled = beta[:, None] * F
    parts = {
        r"\widetilde{dK}": rho * D @ empty.T,
        r"dK^{\mathrm{old}}": -gamma * whole.dV @ S.T,
        r"E^\top Q": E.T @ k,
        r"\beta F K": scaled @ k,
        r"(\beta F)^\top K": scaled.T @ k,
    }
    for term, part in parts.items():
        backward.row(term, part[1:])
    backward.says("add up to #", sum(parts.values())[1])
    backward.says("add up to #", whole.dK[1])
    backward.says("it is # - # = #", R[1], -F[1, 0] * k[1] @ k[0], whole.dbeta[1])


def test_the_ways_to_invert():
    kernel, A = Page("gated_delta_rule/kernel"), reference.strict(K @ K.T)
    X = reference.inverse_by_doubling(A)
    kernel.says(r"# \times # = #, and A^3 = #", A[1, 0], A[2, 1], (A @ A).sum(), np.abs(A @ A @ A).sum())
    kernel.says("the corner of X is # + # = #", -A[2, 0], (A @ A)[2, 0], X[2, 0])
    kernel.says("A_{21} X_1 = #", A[2, :2] @ X[:2, :2])
    repeated = np.tri(64, k=-1)
    largest = max(np.linalg.matrix_power(repeated, p).max() for p in range(64))
    kernel.says("counts are above 10^{#}", np.floor(np.log10(largest)))
