"""Linear attention: theorems."""
