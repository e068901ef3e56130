"""The least time that a kernel can take, from two counts and two facts about the GPU."""

from typing import NamedTuple

BANDWIDTH = 2.0e12  # bytes per second between an A100 80GB's HBM and its chip
PEAK = 312e12  # its operations per second, in 16-bit matrix products


class Cost(NamedTuple):
    operations: float
    bytes: float

    @property
    def intensity(self) -> float:
        """Operations for each byte moved."""
        return self.operations / self.bytes

    @property
    def seconds(self) -> float:
        """Arithmetic and transfers overlap at best, so the slower one sets the time."""
        return max(self.operations / PEAK, self.bytes / BANDWIDTH)


def addition(N: int) -> Cost:
    """Two vectors read and one written, at 2 bytes an element."""
    return Cost(N, 2 * 3 * N)


def matrix_product(rows: int, inner: int, columns: int) -> Cost:
    """A multiplication and an addition for each term, if each matrix is moved once."""
    return Cost(2 * rows * inner * columns, 2 * (rows * inner + inner * columns + rows * columns))


def standard_attention(N: int, d: int) -> Cost:
    """Two products, and between them a softmax that reads and writes an N × N matrix."""
    scores, output = matrix_product(N, d, N), matrix_product(N, N, d)
    return Cost(scores.operations + output.operations, scores.bytes + 2 * 2 * N * N + output.bytes)
