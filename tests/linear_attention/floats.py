"""Runs the public functions on a case, on the GPU if there is one."""

import torch

from paper2kernel import ops
from paper2kernel.testing import device, nan_filled_buffers

# The inputs that have broken other kernels, as fields of a RecurrenceCase.
HARD = {
    "repeated keys, no decay": {"keys": "repeated", "decay": "none"},
    "correlated keys": {"keys": "correlated"},
    "decays of 0": {"keys": "few", "decay": "zero"},
    "a long run of strong decay": {"decay": "strong"},
    "strong decay, then weak": {"decay": "strong then weak"},
}


def ours(**inputs):
    return (ops.gated_delta_rule if "beta" in inputs else ops.linear_attention)(**inputs, return_state=True)


def checked(case, function=ours):
    """The case's tensors, and the function's results and gradients, which have met part (a) of the accuracy rule."""
    x = case.build()
    with nan_filled_buffers():
        results = x.run(function, device())
    x.assert_within_bounds(results)
    return x, results


def assert_close_as_a_whole(x, results):
    """The bounds are loose when keys repeat, so hold each result's norm to a few roundings too."""
    info = torch.finfo(x.value.dtype)
    for name, exact in x.exact.items():
        error = float((results[name].cpu() - exact).norm() / (exact.norm() + info.tiny / info.eps))
        assert error <= (4 if info.bits == 16 else 32) * info.eps, name


def decoded(prompt):
    """A function that takes `prompt` tokens in one call, and each further token in a call of its own."""

    def function(initial_state=None, **inputs):
        outputs, state = [], initial_state
        for tokens in (slice(prompt), *(slice(t, t + 1) for t in range(prompt, inputs["key"].shape[1]))):
            o, state = ours(**{name: x[:, tokens] for name, x in inputs.items()}, initial_state=state)
            outputs.append(o)
        return torch.cat(outputs, dim=1), state

    return function
