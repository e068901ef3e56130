"""My paper: the reference and the kernel."""
