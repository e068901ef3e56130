"""Inputs for the two recurrences, among them those that have broken other kernels."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from hypothesis import strategies as st
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from .recurrences import Recurrence

KEYS = ("independent", "repeated", "few", "correlated")
DECAYS = ("mild", "none", "zero", "strong", "strong then weak")
BETAS = ("random", "one", "zero or one", "up to two")


@dataclass(frozen=True)
class RecurrenceCase:
    """A call, by its sizes, its kinds of input and a seed. Keys have length 1. With `beta=None`, linear attention."""

    T: int = 70
    K: int = 16
    V: int = 16
    batch: int = 1
    key_heads: int = 1
    group: int = 1
    dtype: torch.dtype = torch.float32
    keys: str = "independent"
    decay: str = "mild"
    beta: str | None = "random"
    state: bool = True
    seed: int = 0

    def build(self) -> Recurrence:
        """The tensors, on the CPU. The decays and the states are in fp32 or wider."""
        generator, wide = torch.Generator().manual_seed(self.seed), torch.promote_types(self.dtype, torch.float32)

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, dtype=wide)

        tokens = self.batch, self.T, self.key_heads * self.group
        q, k = (normal(self.batch, self.T, self.key_heads, self.K) for _ in range(2))
        v, do = normal(*tokens, self.V), normal(*tokens, self.V)
        S, dS = (normal(self.batch, tokens[2], self.K, self.V) for _ in range(2))
        t, x, y = torch.arange(self.T), normal(*tokens), normal(*tokens)
        keys = {"independent": k, "repeated": k[:, 0 * t], "few": k[:, t % 3], "correlated": k[:, :1] + k / 8}
        decays = {
            "mild": logsigmoid(x) / 16,
            "none": torch.zeros_like(x),
            "zero": torch.where(x > 1.2, -torch.inf, logsigmoid(x) / 16),
            "strong": -1.6 - x.abs(),  # the most that Mamba-2 starts with; 56 such steps underflow fp32
            "strong then weak": torch.where(t[:, None] % 29 < 20, -5000 * x.abs(), -0.01 * x.abs()),
        }
        betas = {"random": y.sigmoid(), "one": torch.ones_like(y), "zero or one": y > 0, "up to two": 2 * y.sigmoid()}
        q, k, v, do = (x.to(self.dtype) for x in (q, normalize(keys[self.keys], dim=3), v, do))
        beta = None if self.beta is None else betas[self.beta].to(self.dtype)
        return Recurrence(q, k, v, decays[self.decay], beta, S if self.state else None, do, dS)

    def one_head(self) -> tuple[NDArray[np.float64], ...]:
        """For the references: Q, K, V, log α, β if there is one, S, dO and the final state's gradient."""
        x = replace(self, dtype=torch.float64, state=True).build()
        assert x.initial_state is not None
        inputs = [t[0, :, 0] for t in (x.query, x.key, x.value, x.log_decay, x.beta) if t is not None]
        return tuple(t.numpy() for t in (*inputs, x.initial_state[0, 0], x.d_output[0, :, 0], x.d_state[0, 0]))


def variations(case: RecurrenceCase) -> st.SearchStrategy[RecurrenceCase]:
    """The same widths, heads and dtype, with every kind of input, and any length up to the case's."""
    return st.builds(
        replace,
        st.just(case),
        T=st.integers(1, case.T) | st.integers(case.T // 2 + 1, case.T),
        keys=st.sampled_from(KEYS),
        decay=st.sampled_from(DECAYS),
        beta=st.sampled_from(BETAS) if case.beta else st.none(),
        seed=st.integers(0, 2**16),
    )
