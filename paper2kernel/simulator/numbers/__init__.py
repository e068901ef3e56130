"""The kinds of number that stand for a kernel's floats: floats themselves, exact expressions, and residues."""
