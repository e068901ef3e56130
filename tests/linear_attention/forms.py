"""The oracle for one head, which the tests of both recurrences share."""

from dataclasses import replace

import torch

from paper2kernel.workspace.oracles.recurrences import recurrence


def by_autograd(case):
    """One head's output and final state, and then its gradients, from the recurrence in PyTorch."""
    exact = replace(case, dtype=torch.float64).build().run(lambda **inputs: recurrence(**inputs, scale=1.0), "cpu")
    O, S, *gradients = (x[0, 0] if "state" in name else x[0, :, 0] for name, x in exact.items())
    return (O, S), tuple(gradients)
