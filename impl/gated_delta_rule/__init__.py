"""The gated delta rule: the reference, and the inverse that it adds to the kernels in `impl/recurrence/`."""
