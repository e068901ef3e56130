"""What the derivation says that one head of attention gives, as arrays that `verify` compares a kernel with."""

from typing import Any

import numpy as np

from paper2kernel.simulator import Terms
from paper2kernel.workspace.derivations.flash_attention import attention as maths
from paper2kernel.workspace.derivations.flash_attention import backward, masked, sinks, soft_cap
from paper2kernel.workspace.derivations.flash_attention.attention import c, f, i, j


def one_head(
    Q: Any, K: Any, V: Any, dO: Any, dL: Any, B: Any, A: Any, Z: Any, sink: Any, scale: Any, cap: Any, gradients: bool
) -> dict[str, Any]:
    """The derivation's terms. The logsumexp's gradient, the sink and the cap may each be None."""
    (L, d), (S, dv) = Q.shape, V.shape
    values = {maths.N_q: L, maths.N: S, maths.d: d, maths.d_v: dv, maths.Q: Q, maths.K: K, maths.V: V, maths.tau: scale}
    values |= {masked.A: A, masked.B: B, masked.Z: Z, backward.dO: dO, sinks.sigma: sink, soft_cap.C: cap}
    values |= {backward.dLambda: np.zeros(L, int) if dL is None else dL}
    scores = {i: L, j: S}
    if cap is not None:  # the simulator knows tanh by name, and not by the exponentials that define it
        values[soft_cap.T] = np.tanh(Terms(values)(soft_cap.U[i, j], scores))
        values[masked.S] = Terms(values)(soft_cap.S_capped[i, j], scores) + B
    terms = Terms(values)
    if not gradients and sink is not None:
        return {"O": terms(sinks.O[i, c], {i: L, c: dv}), "L": terms(sinks.logsumexp[i], {i: L})}
    if not gradients:  # for a row with no visible key, kernels save -inf where the derivation has 0
        logsumexp = np.where(A.any(1), terms(masked.logsumexp[i], {i: L}), -np.inf)
        return {"O": terms(masked.O[i, c], {i: L, c: dv}), "L": logsumexp}

    if dL is not None and sink is None:  # the logsumexp's own gradient comes off D (flash_attention.gradient_bias)
        terms = Terms(values | {backward.D: terms(backward.D[i], {i: L}) - dL})
    model = backward if sink is None else sinks
    results = {"dV": terms(model.dV[j, c], {j: S, c: dv}), "dB": terms(model.dS[i, j], scores)}
    if sink is not None:
        results["dσ"] = terms(sinks.dsigma)
    if cap is not None:
        model, terms = soft_cap, Terms(values | {soft_cap.dS_capped: results["dB"]})
    return {"dQ": terms(model.dQ[i, f], {i: L, f: d}), "dK": terms(model.dK[j, f], {j: S, f: d})} | results
