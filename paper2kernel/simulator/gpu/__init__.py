"""A whole GPU for code that was written for one: its answers to queries, and a watch on what kernels do."""
