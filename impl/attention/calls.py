"""How a kernel states which calls it takes. Each paper's `calls.py` holds such statements, and needs no Triton."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from torch import Tensor

from .options import Options

_DEFAULTS = tuple(Options._field_defaults.items())


class Kernel(NamedTuple):
    """An option that `takes` does not list is an obstacle, so no kernel can ignore one that it has not heard of."""

    name: str
    takes: Collection[str]  # fields of `Options`, besides the scale
    limits: Callable[[Tensor, Tensor, Tensor, Options], str | None] = lambda q, k, v, options: None

    def obstacle(self, q: Tensor, k: Tensor, v: Tensor, options: Options) -> str | None:
        """Why the kernel cannot run this call, or None if it can."""
        return self._unknown(options) or self.limits(q, k, v, options)

    def require(self, options: Options) -> None:
        """For a launcher, which may be called directly."""
        if unknown := self._unknown(options):
            raise ValueError(f"the {self.name} kernel cannot run this call: {unknown}")

    def _unknown(self, options: Options) -> str | None:
        for (name, default), value in zip(_DEFAULTS, options[1:], strict=True):
            if value is not default and name not in self.takes and (default is None or value != default):
                return f"it takes no {name}"
        return None


DROPOUT = ("dropout_p", "seed")
BLOCKS = ("block_mask", "block_size")
WINDOW = ("window", "window_alignment")
PACKING = ("query_offsets", "key_offsets", "longest")
