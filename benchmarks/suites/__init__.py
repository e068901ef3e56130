"""A module for each suite: its `cases()`, and the `CLAIMS` that they bear on."""
