"""Carries unknown numbers through the PyTorch calls of a launcher or a reference."""
