"""Signs that can be read off a term, whatever its symbols are. They spare most proofs from saying that a sum of
exponentials is not zero."""

from enum import IntEnum
from functools import lru_cache

from .terms import Interval, Term, lift


class Sign(IntEnum):
    UNKNOWN = 0
    NONNEGATIVE = 1
    POSITIVE = 2


_OF_DOMAIN: dict[object, Sign] = {"size": Sign.POSITIVE, "positive": Sign.POSITIVE, "bit": Sign.NONNEGATIVE}


@lru_cache(maxsize=1 << 14)
def sign(term: Term) -> Sign:
    match term.op, term.args:
        case "number", _:
            return Sign((term.value >= 0) + (term.value > 0))
        case "entry", _ if (definition := term.value.definition) and not definition.itself:
            return sign(definition.body)
        case "entry", _ if type(domain := term.value.domain) is Interval and domain.low is not None:
            return Sign((domain.low >= 0) + (domain.low > 0 or (domain.low == 0 and domain.ends[0] != "[")))
        case "entry", _:
            return _OF_DOMAIN.get(term.value.domain, Sign.UNKNOWN)
        case "exp", _:
            return Sign.POSITIVE
        case "log", (a,) if a.op == "number" and a.value > 1:
            return Sign.POSITIVE
        case "add", (a, b) if sign(a) and sign(b):
            return max(sign(a), sign(b))
        case "max", (a, b):
            return max(sign(a), sign(b), Sign(b.op == "sub" and b.args == (lift(0), a)))  # |a|
        case ("mul", (a, b)) | ("where", (_, a, b)):
            return max(min(sign(a), sign(b)), Sign(term.op == "mul" and a == b))  # a square
        case ("sqrt", (a,)) | ("prod", (_, _, a)):
            return sign(a)
        case "div", (a, b) if sign(b) == Sign.POSITIVE:
            return sign(a)
        case "sum", (low, high, body):
            never_empty = low == lift(0) and sign(high) == Sign.POSITIVE
            return sign(body) if never_empty else min(sign(body), Sign.NONNEGATIVE)
    return Sign.UNKNOWN
