"""Runs a launcher on unknowns, and judges what it did."""
