"""Gated delta rule: theorems."""
