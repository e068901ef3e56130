"""The kernels that linear attention and the gated delta rule share. Without β, they compute linear attention."""
