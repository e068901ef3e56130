"""Linear attention and the gated delta rule, a token at a time in PyTorch, and the accuracy rule for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import torch
from torch import Tensor

from paper2kernel.testing import assert_matches, assert_rms_matches

Results = dict[str, Tensor]  # "output", "state", and the gradient of each input under that input's name


def recurrence(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    log_decay: Tensor,
    beta: Tensor | None = None,
    *,
    scale: float | None = None,
    initial_state: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The definition, in the dtype of `value`: the output and the final state. Without `beta`, linear attention."""
    (B, T, heads, V), K = value.shape, key.shape[3]
    query, key = (x.repeat_interleave(heads // x.shape[2], dim=2) for x in (query, key))
    S = value.new_zeros(B, heads, K, V) if initial_state is None else initial_state.to(value.dtype)
    outputs = []
    for t in range(T):
        q, k, d = query[:, t, :, None], key[:, t, :, None], value[:, t, :, None]  # rows
        S = log_decay[:, t, :, None, None].exp().to(S.dtype) * S
        if beta is not None:
            d = beta[:, t, :, None, None].to(S.dtype) * (d - k @ S)
        S = S + k.mT * d
        outputs.append(q @ S)
    return (K**-0.5 if scale is None else scale) * torch.cat(outputs, dim=2).transpose(1, 2), S


@dataclass(frozen=True)
class Recurrence:
    """The tensors of a call, as `ops.gated_delta_rule` takes them, and the gradients of its two results."""

    query: Tensor
    key: Tensor
    value: Tensor
    log_decay: Tensor
    beta: Tensor | None
    initial_state: Tensor | None
    d_output: Tensor
    d_state: Tensor

    def run(self, function: Callable[..., tuple[Tensor, Tensor]], *to: str | torch.dtype) -> Results:
        """Both results of a function and all its gradients, with the inputs first sent `to` a device or a dtype."""
        given = {field.name: getattr(self, field.name) for field in fields(self)[:6]}
        inputs = {name: x.detach().to(*to).requires_grad_() for name, x in given.items() if x is not None}
        o, S = function(**inputs)
        gradients = torch.autograd.grad((o, S), list(inputs.values()), (self.d_output.to(o), self.d_state.to(S)))
        return {"output": o.detach(), "state": S.detach(), **dict(zip(inputs, gradients, strict=True))}

    @cached_property
    def exact(self) -> Results:
        """The recurrence in float64, differentiated by PyTorch."""
        return self.run(recurrence, "cpu", torch.float64)

    def assert_within_bounds(self, results: Mapping[str, Tensor]) -> None:
        """Part (a) of the accuracy rule."""
        bounds = self.bounds()
        for name, result in results.items():
            assert_matches(result, self.exact[name], bounds[name], name=name)

    def assert_as_accurate_as_pytorch(self, results: Mapping[str, Tensor]) -> None:
        """Part (b)."""
        plain = self.run(recurrence, "cpu")
        for name, result in results.items():
            assert_rms_matches(result, self.exact[name], plain[name], name=name)

    def bounds(self) -> Results:
        """An estimate of each element's rounding error, from the formulas for one chunk as long as the sequence.

        A sum's error is taken as the root of its terms' squared errors, so each name that ends in 2 holds squares.
        Adding absolute values instead would allow a bf16 output to be off by more than its own size.
        """
        (B, T, heads, width), (key_heads, key_width) = self.value.shape, self.key.shape[2:]
        info, scale2 = torch.finfo(self.value.dtype), 1 / key_width
        tiny2 = max(info.tiny, 2.0**-100) ** 2  # below its root, the dtype's error is absolute and not relative

        def by_head(x: Tensor) -> Tensor:
            return x.cpu().double().repeat_interleave(heads // x.shape[2], dim=2).transpose(1, 2)

        def product2(a: Tensor, b: Tensor) -> Tensor:
            return (a @ b) ** 2 + a**2 @ b**2

        def total(x: Tensor) -> Tensor:
            return x.sum(-1, keepdim=True)

        Q, K, V, dO = map(by_head, (self.query, self.key, self.value, self.d_output))
        dS = self.d_state.cpu().double()
        S = torch.zeros_like(dS) if self.initial_state is None else self.initial_state.cpu().double()
        log_alpha, lower = by_head(self.log_decay)[..., None].clamp(min=-1e4), torch.ones(T, T).tril().double()
        strict, log_gamma = lower.tril(-1), log_alpha.cumsum(-2)
        log_Gamma = (log_alpha * strict).cumsum(-2)
        gamma, Gamma = log_gamma.exp(), log_Gamma.exp() * lower
        # An exponent's rounding in fp32 is a relative error in the decay.
        gamma2, Gamma2 = (
            (x * (1 - log * 2**-23 / info.eps)) ** 2 for x, log in ((gamma, log_gamma), (Gamma, log_Gamma))
        )
        rho2, KK2, QK2 = Gamma2[..., -1:, :].mT, product2(K, K.mT), product2(Q, K.mT)
        S2, dS2, P2 = S**2 + tiny2, dS**2 + tiny2, scale2 * Gamma2 * QK2 + tiny2 * lower

        D, D2 = V, V**2
        dD = scale2**0.5 * (Q @ K.mT * Gamma).mT @ dO + Gamma[..., -1:, :].mT * K @ dS
        Z2 = dD**2 + P2.mT @ dO**2 + rho2 * K**2 @ dS2 + tiny2
        beta2, F2, R2 = torch.zeros_like(gamma), torch.zeros_like(Gamma), torch.zeros_like(V)
        if self.beta is not None:
            beta, identity = by_head(self.beta)[..., None], torch.eye(T).double()
            X = torch.linalg.solve_triangular(identity + strict * beta * Gamma * (K @ K.mT), identity, upper=False)
            D, Z, beta2 = X @ (beta * (V - gamma * K @ S)), X.mT @ dD, beta**2
            X2, reads2 = X**2 + max(tiny2, 2.0**-28 * (info.bits == 16)) * lower, strict * Gamma2 * KK2
            R2 = V**2 + gamma2 * K**2 @ S2 + reads2 @ D**2
            D2 = D**2 + X2 @ (beta2 * R2 + tiny2)
            Z2 = Z**2 + X2.mT @ (Z2 + (beta2 * reads2).mT @ Z**2)
            F2 = strict * Gamma2 * (Z2 @ (D**2).mT + Z**2 @ D2.mT + (Z @ D.mT) ** 2)
        E2 = scale2 * Gamma2 * (dO**2 @ D2.mT + (dO @ D.mT) ** 2) + tiny2 * lower
        G2, dV2 = beta2 * F2, Z2 if self.beta is None else beta2 * Z2
        dQ2, dK2, erased2 = scale2 * gamma2 * dO**2 @ S2.mT, rho2 * D2 @ dS2.mT, beta2 * gamma2 * Z2 @ S2.mT
        dlog_alpha2 = total(strict * (lower.T @ (E2 * QK2 + G2 * KK2 + tiny2))) + strict @ total(K**2 * dK2)
        dlog_alpha2 += lower.T @ total(Q**2 * dQ2 + K**2 * erased2) + gamma2[..., -1:, :] * total(total(S2 * dS2).mT)

        def shared(x: Tensor) -> Tensor:
            return x.view(B, key_heads, -1, T, key_width).sum(2).transpose(1, 2)

        squares = {
            "output": (scale2 * gamma2 * Q**2 @ S2 + P2 @ D2).transpose(1, 2),
            "state": gamma2[..., -1:, :] * S2 + (K**2).mT @ (rho2 * D2 + tiny2),
            "query": shared(dQ2 + E2 @ K**2),
            "key": shared(dK2 + erased2 + E2.mT @ Q**2 + (G2 + G2.mT) @ K**2),
            "value": dV2.transpose(1, 2),
            "log_decay": dlog_alpha2[..., 0].mT,
            "beta": total(Z2 * R2)[..., 0].mT,
            "initial_state": gamma2[..., -1:, :] * dS2 + (Q**2).mT @ (scale2 * gamma2 * dO**2 + tiny2),
        }
        squares["initial_state"] += (K**2).mT @ (gamma2 * beta2 * Z2 + tiny2)
        u = info.eps + 2**-23 * (T + key_width + width) ** 0.5 / 4
        return {name: u * (squares[name] + exact**2 + tiny2).sqrt() for name, exact in self.exact.items()}
