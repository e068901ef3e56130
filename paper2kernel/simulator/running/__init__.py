"""Runs Triton's IR, one program after another, on any kind of number."""
