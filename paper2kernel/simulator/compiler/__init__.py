"""Catches launches, and has Triton compile them without a GPU."""
