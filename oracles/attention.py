"""Attention as plain PyTorch computes it, and the first-order bound on what rounding may do to each result."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from paper2kernel.testing.compare import assert_matches, assert_rms_matches

Results = dict[str, Tensor]
"""By name: the output "O", the logsumexp "L", and the gradients "dQ", "dK", "dV", "dB" and "dσ" (of the sinks)."""

_FP32 = torch.finfo(torch.float32)


@dataclass(frozen=True)
class Attention:
    """O = (softmax(τQKᵀ + B, over the visible keys) ∘ Z) V, with the gradients that reach O and the logsumexp.

    Leading axes broadcast, and K and V may have fewer heads than Q. A row with no visible key gives 0.
    """

    Q: Tensor  # (..., H, L, E)
    K: Tensor  # (..., H / group, S, E)
    V: Tensor  # (..., H / group, S, Ev)
    dO: Tensor  # (..., H, L, Ev)
    scale: float | None = None  # τ; 1/√E if None
    B: Tensor | None = None  # broadcasts to (..., H, L, S), like the next two
    visible: Tensor | None = None
    Z: Tensor | None = None  # dropout factors, each 0 or 1/(1 − p)
    dL: Tensor | None = None  # (..., H, L)
    softcap: float | None = None  # c: τQKᵀ becomes c · tanh(τQKᵀ / c), before B is added
    sinks: Tensor | None = None  # (H,): one more score in each row, with no value

    @property
    def tau(self) -> float:
        return 1 / math.sqrt(self.Q.shape[-1]) if self.scale is None else self.scale

    def _for_each_query_head(self, X: Tensor) -> Tensor:
        if min(X.ndim, self.Q.ndim) < 3 or not 1 < X.shape[-3] < self.Q.shape[-3]:
            return X
        return X.repeat_interleave(self.Q.shape[-3] // X.shape[-3], dim=-3)

    def _sum_to(self, gradient: Tensor, X: Tensor) -> Tensor:
        """Sum over the query heads, and the broadcast axes, that share each element of K or V."""
        shared = self._for_each_query_head(X)
        gradient = gradient.sum_to_size(shared.shape)
        return gradient if shared is X else gradient.unflatten(-3, (X.shape[-3], -1)).sum(-3)

    def _softmax(self, Q: Tensor, K: Tensor, B: Tensor | None, sinks: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, P and the logsumexp."""
        S = Q @ self._for_each_query_head(K).mT * self.tau
        S = S if self.softcap is None else self.softcap * torch.tanh(S / self.softcap)
        S = (S if B is None else S + B).expand(*self.dO.shape[:-1], keys := K.shape[-2])
        if self.visible is not None:
            S = S.masked_fill(~self.visible, -math.inf)
        row = S if sinks is None else torch.cat([S, self._of_each_query(sinks)[..., None]], -1)
        empty = row.isneginf().all(-1, keepdim=True)
        safe = row.masked_fill(empty, 0)
        P = safe.softmax(-1).masked_fill(empty, 0)[..., :keys]
        return S, P, safe.logsumexp(-1).masked_fill(empty[..., 0], -math.inf)

    def _of_each_query(self, sinks: Tensor) -> Tensor:
        return (sinks[:, None] if self.dO.ndim > 2 else sinks).expand(self.dO.shape[:-1])

    def plain(self, dtype: torch.dtype = torch.float64) -> Results:
        """Every result, by the textbook formula and autograd. In float64 this is the oracle."""
        inputs = {"dQ": self.Q, "dK": self.K, "dV": self.V, "dB": self.B, "dσ": self.sinks}
        leaves = {name: X.detach().to(dtype).requires_grad_() for name, X in inputs.items() if X is not None}
        _, P, L = self._softmax(leaves["dQ"], leaves["dK"], leaves.get("dB"), leaves.get("dσ"))
        O = (P if self.Z is None else (P * self.Z).to(dtype)) @ self._for_each_query_head(leaves["dV"])
        incoming = [self.dO.to(dtype)] if self.dL is None else [self.dO.to(dtype), self.dL.to(dtype)]
        gradients = torch.autograd.grad([O, L][: len(incoming)], list(leaves.values()), incoming)
        return {"O": O.detach(), "L": L.detach(), **dict(zip(leaves, gradients, strict=True))}

    @torch.no_grad()
    def bounds(self) -> Results:
        """How far each result may move, to first order, in a kernel that keeps scores and sums in fp32 and rounds
        P, dS and its results to the inputs' dtype."""
        info = torch.finfo(self.Q.dtype)
        tiny = max(info.tiny * info.eps, _FP32.tiny)  # lost to underflow; a GPU's exp flushes fp32 subnormals
        Q, K, V, dO = (X.double() for X in (self.Q, self.K, self.V, self.dO))
        B = None if self.B is None else self.B.double()
        sinks = None if self.sinks is None else self.sinks.double()
        S, P, L = self._softmax(Q, K, B, sinks)
        t = None if self.softcap is None else torch.tanh(Q @ self._for_each_query_head(K).mT * self.tau / self.softcap)
        Q, K, V, dO = Q.abs(), self._for_each_query_head(K).abs(), self._for_each_query_head(V).abs(), dO.abs()
        seen, tau, Z = ~S.isneginf(), abs(self.tau), 1.0 if self.Z is None else self.Z.double()

        A = Q @ K.mT * tau  # the size of the terms that make up each score
        slope_error: Tensor | float = 0.0
        if t is not None and self.softcap:  # a cap passes on an error times its slope, and rounds its own result
            A = A * (1 - t**2) + self.softcap * t.abs()
            slope_error = 2 * t.abs() * _FP32.eps * A / self.softcap
        if B is not None:  # a bias that absorbs them even in float64 is itself the score, with no error
            A = torch.where(B.abs() + A == B.abs(), 0, B.abs() + A)
        A_mean = (P * A).sum(-1, keepdim=True)
        if sinks is not None:  # the sink's weight, and its size
            P_sink, A_sink = (self._of_each_query(sinks) - L).exp().nan_to_num(), self._of_each_query(sinks).abs()
            A_sink = A_sink.nan_to_num(posinf=0)
            A_mean = A_mean + (P_sink * A_sink)[..., None]
        sums = math.sqrt(K.shape[-2] + K.shape[-1])
        W = P * (info.eps + _FP32.eps * (A + A_mean + sums)) + tiny * seen  # the error of P

        dP = dO @ V.mT * Z
        D = (P * dP).sum(-1, keepdim=True) + (0 if self.dL is None else self.dL.abs()[..., None])
        underflow_in_D = tiny * (dO.sum(-1, keepdim=True) + (dP * seen).sum(-1, keepdim=True))
        dS = W * (dP + D) + P * (underflow_in_D + slope_error * (dP + D)) + tiny * seen  # the error of dS

        bounds = {
            "O": (W * Z) @ V,
            "L": _FP32.eps * (A_mean[..., 0] + L.abs() + sums),
            "dQ": (dS @ K * tau).sum_to_size(self.Q.shape),
            "dK": self._sum_to(dS.mT @ Q * tau, self.K),
            "dV": self._sum_to((W * Z).mT @ dO, self.V),
        }
        if B is not None:
            bounds["dB"] = dS.sum_to_size(B.shape)
        if sinks is not None:
            W_sink = P_sink * (info.eps + _FP32.eps * (A_sink + A_mean[..., 0] + sums)) + tiny
            each = W_sink * D[..., 0] + P_sink * ((W * dP).sum(-1) + underflow_in_D[..., 0])
            bounds["dσ"] = each.sum(-1).sum_to_size(sinks.shape if self.dO.ndim > 2 else ()).reshape(sinks.shape)
        return {name: bound + tiny for name, bound in bounds.items()}

    def assert_within_bounds(self, results: Results) -> None:
        """Part (a) of the accuracy rule, for each of the results given."""
        __tracebackhide__ = True
        expected, bounds = self.plain(), self.bounds()
        for name, result in results.items():
            assert_matches(result, expected[name], bounds[name], name=name)

    def assert_as_accurate_as_pytorch(self, results: Results) -> None:
        """Part (b) of the accuracy rule, for each of the results given."""
        __tracebackhide__ = True
        expected, plain = self.plain(), self.plain(self.Q.dtype)
        for name, result in results.items():
            assert_rms_matches(result, expected[name], plain[name], name=name)
