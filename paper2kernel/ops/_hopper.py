"""The first release's tests import this, and so do tests that were modelled on them."""

from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle

__all__ = ["triton_obstacle"]
