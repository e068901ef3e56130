"""The exercises themselves: each solution passes, and each start and each mistake fails for its own reason."""

import re
from collections import defaultdict

import numpy as np
import pytest

from paper2kernel import workspace
from paper2kernel.exercise.cases import try_all, try_long
from paper2kernel.exercise.catalogue import Code, chapters, exercises
from paper2kernel.exercise.verdict import Finding

EXERCISES = exercises()
MISTAKES = {f"{name}-{n}": (name, m) for name, e in EXERCISES.items() for n, m in enumerate(e.mistakes)}

PUBLISHED = """
    squared_distances(Q K) sliding_window(queries keys window) weighted_average(W V) scaled_add(x y a block)
    row_dots(A B block) row_maximum(x block) read_view(memory start shape strides) transpose(x block)
    add_bias(x b block) accumulator(proof) scores(Q K tau block) matrix_vector(A x block) layer_backward(X W b dY)
    product_gradient(proof) softmax_backward(y dy) safe_softmax(x) shift_invariance(proof) online_normalizer(x block)
    running_sum(proof) merge_states(m_a d_a m_b d_b) online_softmax(x block) masked_logsumexp(x block)
    lazy_division(proof) streaming_attention(q K V block) chunked_attention(Q K V chunk) query_by_query(Q K V block)
    flash_step(Q K V Bc) block_invariant(proof) flash_forward(Q K V tau Br Bc) causal_forward(Q K V Br Bc)
    base_two(Q K V) row_term(proof) recomputed_backward(Q K V O L dO tau Bc) value_gradient(Q K L dO Br Bc)
    flash_backward(Q K V O L dO tau Br Bc)
"""


@pytest.mark.parametrize("name", EXERCISES)
def test_the_solution_passes(name, graded):
    verdict = graded(name)
    assert verdict.finding == Finding.PASSED, verdict.report


@pytest.mark.parametrize("name", EXERCISES)
def test_the_start_fails(name, graded):
    exercise = EXERCISES[name]
    verdict = graded(name, source=exercise.start)
    if exercise.bug:
        assert verdict.finding == exercise.bug.finding != Finding.PASSED, verdict.report
        assert exercise.bug.says in verdict.report
    else:
        assert verdict.finding == Finding.UNTOUCHED
        touched = graded(name, source=f"{exercise.start}\nunused = 1\n")
        assert touched.finding not in (Finding.PASSED, Finding.UNTOUCHED)
        assert "in place of each `...`" in touched.report


@pytest.mark.parametrize(("name", "mistake"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_rejected_for_its_reason(name, mistake, graded):
    verdict = graded(name, source=mistake.made_in(EXERCISES[name].solution))
    assert verdict.finding == mistake.finding != Finding.PASSED, verdict.report
    assert mistake.says in verdict.report


@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_an_exercise_is_complete(exercise):
    assert exercise.title and exercise.statement
    assert len(exercise.hints) >= 2 and len(exercise.mistakes) >= 2
    assert not re.search("# (gap|end)", exercise.start + exercise.solution)


@pytest.mark.parametrize("name", [name for name, exercise in EXERCISES.items() if isinstance(exercise.task, Code)])
def test_no_size_or_number_can_be_written_into_an_answer(name):
    task, values = EXERCISES[name].task, defaultdict(set)

    def note(inputs):
        for argument, value in inputs.items():
            values[argument].add(np.shape(value) if isinstance(value, np.ndarray) else value)

    try_all(task, note)
    assert try_long(task, note)
    assert all(len(seen) > 1 for seen in values.values()), values


def test_every_solution_is_on_the_path_once_and_every_chapter_has_its_pages():
    root = workspace.root()
    names = [exercise.name for chapter in chapters().values() for exercise in chapter.exercises]
    assert sorted(names) == sorted(file.stem for file in root.glob("exercises/solutions/[!_]*.py"))
    for name, chapter in chapters().items():
        assert (root / "docs" / chapter.page).is_file()
        assert f"exercises.pages:chapter {name}\n" in (root / f"docs/exercises/{name}.md").read_text()


@pytest.mark.parametrize(("name", "parameters"), re.findall(r"(\w+)\((.*?)\)", PUBLISHED))
def test_an_answer_to_an_earlier_release_still_fits(name, parameters):
    signature = re.search(rf"^def {name}\((.*?)\) ->", EXERCISES[name].solution, re.DOTALL | re.MULTILINE)
    assert re.findall(r"(\w+):", signature[1]) == parameters.split()
