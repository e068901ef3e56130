"""`np.einsum` for arrays that have only indexing, products and sums."""

import math
import string
from typing import Any

import numpy as np


def einsum(subscripts: str, operands: list[Any]) -> Any:
    """Multiplies from left to right, and sums over each letter as soon as nothing else needs it."""
    shape = np.einsum(subscripts, *(np.zeros(x.shape) for x in operands)).shape  # numpy words the errors
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)

    def spelled(term: str, rank: int) -> str:
        return term.replace("...", spare[len(spare) - (rank - len(term) + 3) :])

    terms = [spelled(term, x.ndim) for term, x in zip(inputs.split(","), operands, strict=True)]
    output = spelled(output, len(shape))
    letters = "".join(dict.fromkeys(output + "".join(terms)))
    product = None
    for position, (term, x) in enumerate(zip(terms, operands, strict=True)):
        own = "".join(letter for letter in letters if letter in term)
        places = np.einsum(f"{term}->{own}", np.arange(math.prod(x.shape)).reshape(x.shape))
        factor = x.reshape(-1)[np.expand_dims(places, [i for i, letter in enumerate(letters) if letter not in own])]
        needed = output + "".join(terms[position + 1 :])
        product = factor if product is None else product * factor
        product = product.sum(tuple(i for i, letter in enumerate(letters) if letter not in needed), keepdims=True)
    return product.reshape(shape)  # type: ignore[union-attr]
