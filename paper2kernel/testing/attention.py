"""The public names of the workspace's `oracles/attention.py`."""

from paper2kernel import workspace

workspace.borrow("oracles")

from paper2kernel.workspace.oracles.attention import *  # noqa: E402, F403
