"""Records of what kernels do to memory, and their drawings."""
