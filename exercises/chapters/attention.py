"""Inputs and right results for the exercises on attention."""

from collections.abc import Callable

import numpy as np

from paper2kernel.exercise.catalogue import Inputs

from ...impl.flash_attention.reference import Gradients, standard_attention, standard_backward

LENGTHS = {"queries": (1, 2, 5), "keys": (1, 2, 3, 7)}

FLOAT64_EXTREMES = [{"offset": 1000}, {"offset": -1000}]
FLOAT32_EXTREMES = [{"offset": 256}, {"offset": -256}]  # enough to overflow, and little enough to keep L accurate
FAR_APART = {"spread": 500}
OBLONG = {"d": 8, "Br": 4}  # no two axes of a tile have the same length
WIDE = {"Bc": 4, "tau": 0.25}


def arguments(names: str, **defaults: float) -> Callable[..., Inputs]:
    """A maker of inputs that hands over just these. With no `tau` among them, the scores are not scaled."""

    def inputs(draw: Callable[..., np.ndarray], queries: int, keys: int | None = None, **variant: float) -> Inputs:
        given: Inputs = {
            "d": 2,
            "Br": 2,
            "Bc": 2,
            "block": 2,
            "tau": 0.5 if "tau" in names else 1,
            **defaults,
            **variant,
        }
        Q, dO, K, V = (draw(length, given["d"]) for length in (queries, queries, keys or queries, keys or queries))
        Q *= given.get("spread", 1) / given["d"]
        if "offset" in given:  # add it to every score
            Q[:, 0], K[:, 0] = given["offset"] / 4, 4
        O, L = forward(Q, K, V, given["tau"])
        given |= {"Q": Q, "q": Q[0], "K": K, "V": V, "O": O, "L": L, "dO": dO}
        return {name: given[name] for name in names.split()}

    return inputs


def output(Q: np.ndarray, K: np.ndarray, V: np.ndarray, **_: object) -> np.ndarray:
    return standard_attention(Q, K, V)[0]


def forward(Q: np.ndarray, K: np.ndarray, V: np.ndarray, tau: float = 1, **_: object) -> tuple[np.ndarray, np.ndarray]:
    return output(tau * Q, K, V), np.logaddexp.reduce(tau * Q @ K.T, axis=1)


def backward(Q: np.ndarray, K: np.ndarray, V: np.ndarray, dO: np.ndarray, tau: float, **_: object) -> Gradients:
    gradients = standard_backward(tau * Q, K, V, standard_attention(tau * Q, K, V)[1], dO)
    return gradients._replace(dQ=tau * gradients.dQ)
