"""What an author or a learner is told when a proof goes wrong."""

import inspect
import json
import re
import types

import pytest

from paper2kernel import workspace
from paper2kernel.proof import (
    Array,
    Eq,
    ForAll,
    Max,
    ProofError,
    Real,
    Size,
    Sum,
    declared_in,
    erratum,
    exp,
    indices,
    inf,
    lemmas,
    log,
    loop,
    split,
    theorem,
)
from paper2kernel.workspace.derivations.online_softmax import normalizer, softmax

i, j = indices("i j")
N, x, y = Size("N"), Array("x"), Real("y")
m = loop("m", j, start=-inf, step=lambda m: Max(m[j], x[j]))


def failure(statement, write, given=()):
    with pytest.raises(ProofError) as caught:
        theorem("", statement, given=given)(write).check()
    return str(caught.value)


def edited(module, old, new):
    source = inspect.getsource(module)
    assert old in source
    copy = types.ModuleType(module.__name__)
    copy.__package__ = module.__package__
    exec(compile(source.replace(old, new), module.__file__, "exec"), vars(copy))
    return copy


def test_a_flipped_rescale_factor_names_the_step_and_a_counterexample():
    broken = edited(normalizer, "factor, term = exp(m[j] - m[j + 1])", "factor, term = exp(m[j + 1] - m[j])")
    with pytest.raises(
        ProofError, match=r"running_sum, step 2 \(inductive step: j >= 1\), at normalizer.py:\d+"
    ) as caught:
        broken.running_sum.check()
    assert "is false at j = 1, x[0] = -1, x[1] = 0: the left side is 1.36788 and the right 3.71828" in str(caught.value)


def test_a_flipped_factor_in_the_loop_fails_every_theorem_that_rests_on_it():
    broken = edited(normalizer, "d[j] * exp(m[j] - m[j + 1]) + exp", "d[j] * exp(m[j + 1] - m[j]) + exp")
    for dependent in (broken.running_sum, broken.online_softmax):
        with pytest.raises(ProofError, match=r"(?s)running_sum, step 1 .* at x\[0\] = 0.*still minus infinity"):
            dependent.check()


@pytest.mark.parametrize("by", [m, lemmas.sum_of_blocks, split(j), Eq(N + 0, N)], ids=str)
def test_a_rewrite_that_matches_nothing_is_an_error(by):
    assert "matches nothing" in failure(Eq(y + y, 2 * y), lambda proof: proof.conclude("Double.", by=by))


def test_a_missing_side_condition_names_the_fact():
    sign = ForAll(i, 0, N, x[i] >= 0)
    total = Sum(i, 0, N, x[i])
    message = failure(Eq(total / total, 1), lambda proof: proof.conclude("Cancel."), [sign])
    assert "cannot show that Sum(i, 0, N, x[i]) != 0, which is needed to divide" in message


def test_a_lemma_whose_hypothesis_is_missing_names_it():
    message = failure(
        softmax.m[j] - softmax.m[j] <= 0, lambda p: p.conclude("No.", by=softmax.running_maximum), [j * j > 0]
    )
    assert "running_maximum does not apply: cannot show that j >= 1" in message


def test_a_statement_must_have_a_meaning():
    assert "cannot show that y > 0" in failure(log(y) <= log(y), lambda proof: proof.conclude("The same."))


def test_an_unfinished_proof_says_where_it_stands():
    goal = Eq(Sum(i, 0, N + 1, x[i]), x[N] + Sum(i, 0, N, x[i]))
    assert "has no steps" in failure(goal, lambda proof: None)
    assert "stops short of its goal" in failure(goal, lambda proof: proof.equals(1 * goal.args[0], "Times 1."))
    assert "(inductive step: j >= 0) has no steps" in failure(
        j >= 0, lambda p: p.induction(j)[0].conclude("0."), [j >= 0]
    )


def test_an_induction_must_cover_what_is_given():
    def write(proof):
        for part in proof.induction(j, start=1):
            part.conclude("Arithmetic.")

    assert "does not cover every case: cannot show that j >= 1" in failure(j >= 1, write, [j >= 0])


def test_a_chain_goes_one_way():
    def write(proof):
        proof.at_most(y + 1, "Up.")
        proof.at_least(y, "Down.")

    assert "both up and down" in failure(y <= y, write)


def test_a_step_needs_a_reason():
    assert "needs a reason" in failure(y <= y, lambda proof: proof.conclude(m))


def test_another_proof_must_prove_the_same_statement():
    def cheat(proof):
        proof.goal = Eq(y, y)
        proof.conclude("Trivial.")

    with pytest.raises(ProofError, match="the proof shows y = y, not"):
        normalizer.running_sum.with_proof(cheat).check()
    assert normalizer.running_sum.with_proof(normalizer.running_sum.write).check()["steps"] == 5


def test_a_theorem_cannot_rest_on_itself():
    @theorem("", y < y)
    def circular(proof):
        proof.conclude("As stated.", by=circular)

    with pytest.raises(ProofError, match="rests on itself"):
        circular.check()


def test_a_check_reports_the_theorems_used_as_json():
    result = json.loads(json.dumps(normalizer.online_softmax.check()))
    assert result["uses"] == ["online_softmax.normalizer.running_sum", "online_softmax.softmax.shift_invariance"]


def test_a_module_declares_only_its_own_theorems():
    assert normalizer.running_sum in declared_in(normalizer)
    assert normalizer.shift_invariance not in declared_in(normalizer)


def test_an_erratum_needs_a_false_form_and_a_proved_correction():
    def declare(printed, correction=lemmas.telescope):
        return erratum("paper.slip", printed, correction=correction, description="A slip.")

    assert declare(Eq(Sum(i, 0, N, x[i]), x[0])).counterexample.values == {N: 2, x[0]: 0, x[1]: 1}
    assert declare(y >= 1).counterexample.sides == (0, 1)  # in the order that they are printed
    with pytest.raises(ProofError, match="no counterexample"):
        declare(exp(y) > 0).check()
    with pytest.raises(ProofError, match="not false but undefined"):
        declare(Eq(y / y, 1)).check()
    with pytest.raises(ProofError, match="has no steps"):
        declare(y > 0, theorem("", y >= y)(lambda proof: None)).check()


@pytest.mark.parametrize("lemma", declared_in(lemmas), ids=str)
def test_a_general_lemma_is_proved(lemma):
    assert lemma.check()["instances"] >= 12


def test_the_examples_in_the_manual_run():
    manual = (workspace.root() / "docs" / "reference" / "proofs.md").read_text()
    names = {"__name__": "manual"}
    for example in re.findall(r"```python\n(.*?)```", manual, flags=re.DOTALL):
        exec(example, names)
    assert names["slip"].check()["uses"] == ["manual.running_mean"]
