"""Theorems and errata, as a derivation declares them. Declaring proves nothing: `check` does."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from . import reading
from .core.terms import Context, ProofError, Substitution, Symbol, Term, fresh, lift, require, substitute
from .matrices.printing import shown
from .matrices.reading import Forms, forms_of, namesake, narrowing
from .matrices.terms import MatrixTerm, matrix_of, plain
from .printing import latex
from .registry import enrol, enrolled_in
from .script import Proof, caller, proposition_of
from .search import Counterexample, Draw, Trial, try_out

if TYPE_CHECKING:
    from .core.rules import Sequent

_RELATIONS = {"=": "=", "<=": r"\le", ">=": r"\ge", "": ""}


@dataclass(frozen=True)
class Line:
    """A step of a proof, for a page. A step of a chain is `left relation right`; any other has only `right`."""

    number: int  # from 1, as in error messages
    headings: tuple[str, ...]  # LaTeX, for the parts that begin here: a base case, say
    depth: int  # how many parts it is inside
    left: str  # LaTeX; empty when the step continues a chain
    relation: str
    right: str
    reason: str  # plain text
    uses: tuple[Theorem, ...]
    entries: str = ""  # LaTeX for what the core checked, if the step is shown in matrices

    @property
    def latex(self) -> str:
        return f"{self.left} {self.relation} {self.right}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class Declared:
    """A statement about one of a paper's claims, which `check` proves or refutes."""

    kind: ClassVar[str]
    claim: str
    name: str
    module: str
    location: tuple[str, int]
    description: str
    statement: Term
    given: Context
    draw: Draw | None
    forms: Forms = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        seen: dict[tuple[str, int], Symbol] = {}
        for symbol in (s for p in (self.statement, *self.given) for s in proposition_of(p).symbols):
            other = seen.setdefault((symbol.name, symbol.rank), symbol)
            require(other == symbol, "{}: two different symbols are both named {}", self.name, symbol.name)
        enrol(self)

    def __repr__(self) -> str:
        return f"{self.name}: {self.statement}" + (f", given {', '.join(map(str, self.given))}" if self.given else "")

    def __str__(self) -> str:
        return self.name

    def check(self) -> dict[str, Any]:
        """Return what was established, ready for JSON, or raise `ProofError`."""
        raise NotImplementedError

    @property
    def id(self) -> str:
        """A name that no other declaration has: "online_softmax.normalizer.running_sum", say."""
        return f"{self.module.split('derivations.')[-1].removeprefix('paper2kernel.proof.')}.{self.name}"

    @property
    def matrices(self) -> MatrixTerm | None:
        """The statement in matrices, if it was made so. `statement` is the one about an entry that this generates."""
        return _in_matrices(self.forms.get(self.statement), self.given)

    @property
    def latex(self) -> str:
        return latex(self.statement if self.matrices is None else self.matrices)

    @property
    def stated_latex(self) -> list[str]:
        """The hypotheses as written, followed by the domain of each symbol that is not just any real."""
        ranges = [] if self.matrices is None else self.matrices.ranges
        hypotheses = (self.forms.get(p, p) for p in self.given if p not in ranges)
        return [*map(latex, hypotheses), *reading.domains((self.statement, *self.given))]

    @property
    def hypotheses_latex(self) -> list[str]:
        """All that the statement rests on."""
        return self.stated_latex

    @property
    def definitions(self) -> list[Symbol]:
        """The defined symbols that the statement rests on, each after those that it uses."""
        return [symbol for symbol in reading.symbols_of((self.statement, *self.given)) if symbol.definition]

    def _repr_latex_(self) -> str:
        given = r" \qquad\text{given}\quad " + r",\; ".join(self.hypotheses_latex) if self.hypotheses_latex else ""
        return rf"$\displaystyle {self.latex}{given}$"


@dataclass(frozen=True, eq=False, repr=False)
class Theorem(Declared):
    """`statement` holds for all values of its symbols that meet `given`."""

    kind: ClassVar[str] = "proof"
    write: Callable[[Proof], None]

    @cached_property
    def proof(self) -> Proof:
        """The proof as written, unchecked."""
        proof = Proof(self.statement, forms=dict(self.forms))
        self.write(proof)
        return proof

    @property
    def hypotheses_latex(self) -> list[str]:
        """All that the statement rests on. If it is about a loop, only checking the proof can tell."""
        has_loops = any(p.loops for p in (self.statement, *self.given))
        granted = self._outcome.granted if has_loops and isinstance(self._outcome, _Checked) else {}
        return [*self.stated_latex, *(reading.assumption(loop, as_latex=True) for loop in granted)]

    @property
    def lines(self) -> list[Line]:
        lines: list[Line] = []
        previous: tuple[Proof, ...] = ()
        for number, (step, path) in enumerate(self.proof.steps(), 1):
            supposed = [part.title[1] for part in path if part.title[1] is not None and part.title[0] != "First"]
            matrices = _in_matrices(step.matrices, (*self.given, *supposed))
            claim, entries = (step.claim, "") if matrices is None else (matrices, latex(step.claim))
            left, right = "", latex(claim)
            if step.relation:
                left, right = map(_side, claim.args[:: -1 if step.relation == ">=" else 1])
            if step.continues and lines[-1].relation and path == previous and lines[-1].right == left:
                left = ""
            headings = tuple(part.heading(as_latex=True) for part in path if part not in previous)
            relation, uses = _RELATIONS[step.relation], theorems_among(step.by)
            lines.append(Line(number, headings, len(path), left, relation, right, step.reason, uses, entries))
            previous = path
        return lines

    @property
    def uses(self) -> tuple[Theorem, ...]:
        """The theorems that its steps name. `check` fails if one of them is named and not applied."""
        return theorems_among(ground for step, _ in self.proof.steps() for ground in step.by)

    def at(self, changes: Mapping[Any, Any]) -> Instance:
        """The theorem for particular values: `theorem.at({j: j + 1, x: lambda k: S[i, k]})`."""
        present = frozenset().union(*(p.reach for p in (self.statement, *self.given)))
        result = {}
        for key, value in changes.items():
            symbol = key.value if isinstance(key, Term) and not key.args else key
            require(symbol in present, "{} is not a symbol of {}", key, self.name)
            parameters = tuple(fresh("i") for _ in range(symbol.rank))
            position = tuple(parameter[()] for parameter in parameters)
            body = value[position] if isinstance(value, Symbol) else value(*position) if callable(value) else value
            result[symbol] = (parameters, lift(body))
        return Instance(self, result)

    def with_proof(self, write: Callable[[Proof], None]) -> Theorem:
        """The same statement under another proof, such as a learner's."""
        return replace(self, write=write)

    def sequent(self) -> Sequent:
        """The core's certificate. The proof is checked once."""
        if isinstance(self._outcome, ProofError):
            raise ProofError(str(self._outcome))
        return self._outcome.sequent

    @cached_property
    def _outcome(self) -> _Checked | ProofError:
        from .checker import Checker

        if self in _in_progress:
            raise ProofError(f"the proof of {self.name} rests on itself")
        _in_progress.add(self)
        checker = Checker(self.name, self.draw)
        try:
            sequent = checker.theorem(self.given, self.statement, self.proof)
        except ProofError as error:
            if self.matrices is None or not (missing := [p for p in self.matrices.ranges if p not in self.given]):
                return error
            return ProofError(f"{error}\n  If it needs {' and '.join(map(str, missing))}, put that in `given`.")
        finally:
            _in_progress.remove(self)
        trial = try_out(self.given, self.statement, self.draw)
        if trial.counterexample:
            return ProofError(f"{self.name}: the core accepted it, but it is {trial.counterexample}")
        if not trial.instances and trial.doubts:
            return ProofError(f"{self.name}: no instance was found to re-check it on: {', and '.join(trial.doubts)}")
        if not trial.instances:
            return ProofError(
                f"{self.name}: no instance was found that meets the hypotheses. If one exists, see `draw`"
            )
        return _Checked(sequent, checker.granted, trial)

    def check(self) -> dict[str, Any]:
        self.sequent()
        assert isinstance(self._outcome, _Checked)
        _, granted, trial = self._outcome
        steps, uses = sum(1 for _ in self.proof.steps()), [theorem.id for theorem in self.uses]
        assumes = [f"{reading.assumption(loop)} ({obstacle})" for loop, obstacle in granted.items()]
        warnings = list(reading.warnings((self.statement, *self.given), trial.empty if self.given else ()))
        parts = [f"{steps} step{'s' * (steps != 1)}", f"re-checked on {trial.instances} instances", *assumes]
        detail = "; ".join([*parts, *(f"warning: {warning}" for warning in warnings)])
        counts = {"steps": steps, "instances": trial.instances}
        return {"id": self.id, "uses": uses, **counts, "assumes": assumes, "warnings": warnings, "detail": detail}


class _Checked(NamedTuple):
    sequent: Sequent
    granted: dict[Symbol, ProofError]  # the loops whose passes were not shown to have a value, and why not
    trial: Trial


_in_progress: set[Theorem] = set()


@dataclass(frozen=True, eq=False)
class Instance:
    """A theorem with some of its symbols replaced."""

    theorem: Theorem
    changes: Substitution

    @property
    def statement(self) -> Term:
        return substitute(self.theorem.statement, self.changes)

    @property
    def forms(self) -> Forms:
        """The statement in matrices survives a change of numbers and indices."""
        if self.theorem.matrices is None or any(symbol.rank for symbol in self.changes):
            return {}
        return forms_of(self.theorem.matrices.assigned(tuple(self.changes), tuple(v for _, v in self.changes.values())))

    def __str__(self) -> str:
        return self.theorem.name


def _in_matrices(formula: MatrixTerm | None, hypotheses: Context) -> MatrixTerm | None:
    return formula if formula is not None and narrowing(formula, hypotheses) is None else None


def _side(term: Term) -> str:
    return shown(term) if isinstance(term, MatrixTerm) else latex(term)


def theorems_among(grounds: Iterable[object]) -> tuple[Theorem, ...]:
    found = (ground.theorem if isinstance(ground, Instance) else ground for ground in grounds)
    return tuple(dict.fromkeys(ground for ground in found if isinstance(ground, Theorem)))


@dataclass(frozen=True, eq=False, repr=False)
class Erratum(Declared):
    """`statement` is what the paper printed. It is false, and `correction` is proved."""

    kind: ClassVar[str] = "erratum"
    correction: Theorem
    report: str | None

    @property
    def uses(self) -> tuple[Theorem, ...]:
        return (self.correction,)

    @cached_property
    def counterexample(self) -> Counterexample:
        """Found from the smallest sizes up, and shrunk until no single value can be simpler."""
        trial = try_out(self.given, self.statement, self.draw, per_scale=40)
        if (found := trial.counterexample) is None:
            why = "".join(f"\n  Some instances were left out or changed: {doubt}" for doubt in trial.doubts)
            raise ProofError(f"{self.name}: no counterexample was found to the printed form, {self.statement}{why}")
        require(not found.undefined, "{}: the printed form is not false but {}", self.name, found)
        return found

    def check(self) -> dict[str, Any]:
        found = self.counterexample
        self.correction.check()
        return {"id": self.id, "uses": [self.correction.id], "counterexample": str(found), "detail": str(found)}


def theorem(
    claim: str, statement: Term, *, given: Iterable[Term] = (), draw: Draw | None = None
) -> Callable[[Callable[[Proof], None]], Theorem]:
    """Declare a theorem as evidence for `claim`. The function writes its proof, and its docstring describes it.

    The numeric check needs instances that meet `given`. Where chance would not find one, as for a permutation,
    `draw(random)` returns values for some of the symbols.
    """
    location, (term, hypotheses, forms) = caller(), _stated(statement, given)

    def declare(write: Callable[[Proof], None]) -> Theorem:
        name, words = write.__name__, inspect.getdoc(write) or ""
        return Theorem(claim, name, write.__module__, location, words, term, hypotheses, draw, write, forms=forms)

    return declare


def erratum(
    claim: str,
    printed: Term,
    *,
    correction: Theorem,
    description: str,
    given: Iterable[Term] = (),
    report: str | None = None,
    draw: Draw | None = None,
) -> Erratum:
    """Declare that `printed` is false, and that `correction` is what was meant. `report` is a public report's URL."""
    require(isinstance(correction, Theorem), "an erratum's correction must be a theorem")
    name, module = claim.rpartition(".")[2], sys._getframe(1).f_globals.get("__name__", "")
    term, hypotheses, forms = _stated(printed, given)
    if isinstance(printed, MatrixTerm):  # only an entry inside the matrices refutes it
        hypotheses = tuple(dict.fromkeys((*hypotheses, *printed.ranges)))
    return Erratum(claim, name, module, caller(), description, term, hypotheses, draw, correction, report, forms=forms)


def _stated(statement: Term, given: Iterable[Term]) -> tuple[Term, Context, Forms]:
    """The statement and the hypotheses as the core takes them, and the formulas in matrices that they came from."""
    given = (given,) if isinstance(given, Term | bool) else tuple(given)
    for p in given:
        is_open = isinstance(p, MatrixTerm) and p.ranges
        require(not is_open, "as a hypothesis, {} would speak of one entry: write ForAllEntries(...) around it", p)
    hypotheses = tuple(map(plain, given))
    if isinstance(statement, MatrixTerm):
        twin = namesake(matrix_of(statement, is_proposition=True))
        require(twin is None, "two different symbols in {} are both named {}", statement, twin)
        narrow = narrowing(statement, map(proposition_of, hypotheses))
        require(narrow is None, "{} leaves out entries of {}: state it of a block, or of an entry", narrow, statement)
    return plain(statement), hypotheses, forms_of(*given, statement)


def declared_in(module: ModuleType) -> list[Declared]:
    """The theorems and errata that a module declares, in order, without those that it imports.

    A derivation declares each that is made while it is imported, whether or not a name keeps it.
    """
    found = (item for item in vars(module).values() if isinstance(item, Declared) and item.module == module.__name__)
    return list(dict.fromkeys([*enrolled_in(module), *found]))
