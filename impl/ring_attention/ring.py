"""Passing tensors from each rank to the next, on torch.distributed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch.distributed as dist
from torch import Tensor

KEYS, GRADIENTS = 1, 2  # tags, for two transfers that are under way at once


@contextmanager
def naming_lost_ranks(rank: int) -> Iterator[None]:
    """Say what a failed transfer means. The backend's own message speaks of sockets."""
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(
            f"rank {rank} could not reach the rest of its ring: another rank has died, "
            f"or did not make the same call within the process group's timeout. The backend says: {error}"
        ) from error


def _message(x: Tensor) -> Tensor:
    """An empty shard travels as one number, because NCCL needs every rank to take part in a group's first batch."""
    return x if x.numel() else x.new_zeros(1)


@dataclass(frozen=True)
class Ring:
    """One rank's view of the ring. Tensors are (B, H, keys, width)."""

    rank: int
    lengths: Sequence[int]  # how many keys each rank has
    group: dist.ProcessGroup | None = None

    def source(self, step: int) -> int:
        """Whose keys this rank holds after so many transfers."""
        return (self.rank - step) % len(self.lengths)

    def pass_on(self, held: Tensor, step: int, tag: int) -> Callable[[], Tensor]:
        """Start to send this step's tensor and to receive the next step's. The function returned waits for both."""
        size = len(self.lengths)
        if size == 1:
            return lambda: held
        incoming = held.new_empty((*held.shape[:2], self.lengths[self.source(step + 1)], held.shape[3]))
        transfers = [
            dist.P2POp(operation, _message(x), group=self.group, group_peer=peer % size, tag=tag)
            for operation, x, peer in ((dist.isend, held, self.rank + 1), (dist.irecv, incoming, self.rank - 1))
        ]
        with naming_lost_ranks(self.rank):  # as one batch, or NCCL's ranks would all wait to send
            requests = dist.batch_isend_irecv(transfers)

        def arrived() -> Tensor:
            with naming_lost_ranks(self.rank):
                for request in requests:
                    request.wait()
            return incoming

        return arrived

    def circulate(self, held: Tensor) -> Iterator[tuple[int, Tensor]]:
        """Each step and its tensor. The next one is on its way while the caller works (ring_attention.overlap)."""
        last = len(self.lengths) - 1
        for step in range(last):
            arrived = self.pass_on(held, step, KEYS)
            yield step, held
            held = arrived()
        yield last, held  # one step more than there are transfers (ring_attention.steps)
