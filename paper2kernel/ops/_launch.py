"""The first release's tests import this, and so do tests that were modelled on them."""

from paper2kernel.workspace.ops.devices import device_of

__all__ = ["device_of"]
