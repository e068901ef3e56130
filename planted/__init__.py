"""Bugs planted in our own kernels, and the record of which check catches each."""
