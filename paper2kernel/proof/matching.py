"""Guessing how a lemma fits a term. A wrong guess does no harm: the core checks the instance."""

from collections.abc import Set

from .core.terms import BINDERS, INTEGER_DOMAINS, Symbol, Term, fresh, substitute

Changes = dict[Symbol, tuple[tuple[Symbol, ...], Term]]


def match(pattern: Term, target: Term, variables: Set[Symbol]) -> Changes | None:
    """Values for the variables that turn the pattern into the target. An array `x[i]` under a sum fits any body."""
    matcher = _Matcher(variables)
    if matcher.fit(pattern, target) and all(matcher.fit_entry(*pair) for pair in matcher.postponed):
        return matcher.found if substitute(pattern, matcher.found) == target else None
    return None


class _Matcher:
    def __init__(self, variables: Set[Symbol]) -> None:
        self.variables = variables
        self.found: Changes = {}
        self.bound: set[Symbol] = set()
        self.postponed: list[tuple[Term, Term]] = []
        self.fitted: set[tuple[Term, Term]] = set()

    def fit(self, pattern: Term, target: Term) -> bool:
        if (pattern, target) in self.fitted:  # a shared part; had it failed, so would the whole match
            return True
        if pattern.size > 20:
            self.fitted.add((pattern, target))
        if pattern.op == "entry" and pattern.value in self.variables:
            parameters = tuple(arg.value for arg in pattern.args)
            if len(self.bound.intersection(parameters)) == len(parameters):
                return pattern.value in self.found or self.record(pattern.value, parameters, target)
            self.postponed.append((pattern, target))  # x[k]: a sum elsewhere may tell what x is
            return True
        if pattern.op == "add" and target.op == pattern.args[1].op == "number":  # j + 1 fits 1
            return self.fit(pattern.args[0], Term("number", value=target.value - pattern.args[1].value))
        if (pattern.op, pattern.value) != (target.op, target.value):
            return False
        if pattern.op not in BINDERS:
            return all(map(self.fit, pattern.args, target.args))
        index, body = target.opened()
        self.bound.add(index.value)
        return all(map(self.fit, (*pattern.args[:2], pattern.body_at(index)), (*target.args[:2], body)))

    def record(self, symbol: Symbol, parameters: tuple[Symbol, ...], body: Term) -> bool:
        self.found[symbol] = (parameters, body)
        sorts = "i" if symbol.domain in INTEGER_DOMAINS else "ir"
        return body.sort in sorts and body.symbols & self.bound <= set(parameters)

    def fit_entry(self, pattern: Term, target: Term) -> bool:
        symbol, rank = pattern.value, len(pattern.args)
        if symbol not in self.found:  # take the array to be the target's last axes
            if target.op != "entry" or len(target.args) < rank:
                return True
            parameters = tuple(fresh("i") for _ in range(rank))
            row = target.value[(*target.args[:-rank], *(parameter[()] for parameter in parameters))]
            if not self.record(symbol, parameters, row):
                return False
        parameters, body = self.found[symbol]
        indices = match(body, target, set(parameters)) or {}
        return all(
            self.fit(arg, indices[p][1]) for p, arg in zip(parameters, pattern.args, strict=True) if p in indices
        )
