"""Training at its smallest: a model with one parameter, which learns the price of an apple."""

from collections.abc import Iterator

from .drawing import table


def train(x: float, y: float, rate: float, steps: int) -> Iterator[tuple[float, float, float, float]]:
    w = 0.0  # the parameter
    for _ in range(steps):
        prediction = w * x  # the forward pass
        loss = (prediction - y) ** 2
        gradient = 2 * (prediction - y) * x  # the backward pass
        yield w, prediction, loss, gradient
        w -= rate * gradient


def steps_table() -> str:
    rows = [
        [str(step), *(f"{n:.4g}".replace("-", "−") for n in state)] for step, state in enumerate(train(2, 6, 0.1, 4))
    ]
    return table(["Step", "$w$", "Prediction", "Loss", "Gradient"], rows)
