"""Linear attention: the reference. Its kernels are in `impl/recurrence/`."""
