"""My paper: theorems."""
