"""What the gradients of both recurrences share: the loss, and the argument that a walk backwards differentiates it."""

from dataclasses import dataclass
from typing import Any

from paper2kernel.proof import (
    Eq,
    ForAll,
    Matrix,
    Proof,
    Sum,
    Term,
    Theorem,
    define,
    delta,
    diff,
    differentiate,
    exp,
    indices,
    lemmas,
    loop,
    named,
    split,
)

from .decays import (
    T,
    d_k,
    d_v,
    g,
    i,
    keys,
    one_more_decay,
    s,
    t,
    tokens,
    values,
)

m, p, r = indices("m p r")  # steps taken backwards; a row and a column of the state
dO, dfinal = Matrix("dO", tokens, values), Matrix(r"dS^{\mathrm{out}}", keys, values)


def overlap(A: Any, B: Any) -> Any:
    """The sum of the products of two states' entries."""
    return Sum(p, 0, d_k, A[p] @ B[p].T)


def loss(S: Any, O: Any) -> tuple[Any, Any]:
    """Token t's share of it, and the whole. Its gradients for the results are any that are given."""
    share = define(r"\ell", t, dO[t] @ O[t].T)
    return share, named(r"\phi", Sum(t, 0, T, share[t]) + overlap(dfinal, S[T]))


def backwards(step: Any) -> tuple[Any, Any]:
    """A loop from the last token to the first; and its states, numbered as the forward states are."""
    walk = loop("B", m, shape=(keys, values), start=dfinal, step=lambda B: step(B[m], T - 1 - m))
    return walk, define("dS", t, walk[T - t])


def start_backwards(proof: Proof, walk: Any, dS: Any) -> None:
    proof.equals(walk[0], "No step has been taken back.", by=dS)
    proof.conclude("This is where the loop starts.", by=walk)


def owed(dS: Any, read: Any, end: Term) -> Any:
    """What dS should be at s, given dS at `end`, and what each token between adds to it."""
    return exp(g[end] - g[s]) * dS[end] + Sum(i, s, end, exp(g[i + 1] - g[s]) * read(i))


def unroll_backwards(proof: Proof, dS: Any, read: Any, step_back: Theorem) -> None:
    base, step = proof.induction(t, start=s)
    base.conclude("There is no token between.")
    step.equals(owed(dS, read, t), "The induction hypothesis.", by=step.hypothesis)
    by = [step_back.at({t: t}), one_more_decay.at({t: t})]
    earlier = Sum(i, s, t, exp(g[i + 1] - g[s]) * read(i))
    step.equals(exp(g[t + 1] - g[s]) * (dS[t + 1] + read(t)) + earlier, "One more token.", by=by)
    step.conclude("It joins the sum.", by=split(t))


@dataclass(frozen=True)
class Backpropagation:
    """Shows that the loss has a gradient, by following a change in one input through the recurrence."""

    S: Any
    dS: Any
    share: Any
    last_gradient: Theorem
    step_back: Theorem
    definitions: tuple[Any, ...]  # that the gradients and `step_back` are written in

    def prove(self, proof: Proof, x: Term, of_token: Any = None, by: Any = ()) -> None:
        """x is an entry of token i's input, whose gradient is `of_token(i)`; or one of the initial state."""

        def later(t: Term | int) -> Term:  # what x does to the loss by way of the state at t
            return Sum(p, 0, d_k, Sum(r, 0, d_v, self.dS[t, p, r] * diff(self.S[t, p, r], x)))

        def direct(t: Term) -> Any:
            return delta(t, i) * of_token(t) if of_token else 0

        own = diff(self.share[t], x)
        each = ForAll(t, 0, T, Eq(own, direct(t) - (later(t + 1) - later(t))))
        by = [differentiate, differentiate, self.step_back.at({t: t}), *by, *self.definitions]
        proof.have(each, "The product rule for one token. The step back was chosen to make this so.", by=by)
        ends: Any = [differentiate, self.last_gradient]
        proof.equals(Sum(t, 0, T, own) + later(T), "The loss reads each output, and the final state.", by=ends)
        changes = Sum(t, 0, T, later(t + 1) - later(t))
        proof.equals(Sum(t, 0, T, direct(t)) - changes + later(T), "Put that in for each token.", by=each)
        telescope = lemmas.telescope.at({lemmas.f: later, lemmas.n: T})
        proof.equals(Sum(t, 0, T, direct(t)) + later(0), "All but the first state's share cancels.", by=telescope)
        proof.conclude("The first state is the initial state.", by=differentiate)
