from importlib.util import find_spec

import pytest

from paper2kernel.exercise.advice import _IN_A_KERNEL, _IN_PYTHON
from paper2kernel.exercise.catalogue import find
from paper2kernel.exercise.grader import grade
from paper2kernel.exercise.uncompiled import NOTE
from paper2kernel.exercise.verdict import Finding


def assert_agree(uncompiled, compiled):
    """The same finding. The same report too, but for the words of errors, which are Triton's or PyTorch's own."""
    assert uncompiled.finding == compiled.finding, f"{uncompiled.report}\n\nWith Triton:\n{compiled.report}"
    if compiled.finding in (Finding.COMPILE, Finding.CRASH):
        advice = {advice.text for advice in _IN_A_KERNEL + _IN_PYTHON if advice.text in compiled.report}
        assert all(text in uncompiled.report for text in advice), uncompiled.report
    elif compiled.finding not in (Finding.SYNTAX, Finding.UNTOUCHED):
        assert uncompiled.report == f"{compiled.report}\n\n{NOTE}"


@pytest.fixture
def write(tmp_path):
    """Save an answer: the given source, or the solution with each (old, new) replaced."""

    def write(name, *edits, source=None):
        source = find(name).solution if source is None else source
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        file = tmp_path / f"{name}.py"
        file.write_bytes(source if isinstance(source, bytes) else source.encode())
        return file

    return write


@pytest.fixture
def graded(write):
    """The verdict on such an answer, from this process. A kernel must get the same one without Triton."""

    def graded(name, *edits, source=None):
        exercise, file = find(name), write(name, *edits, source=source)
        verdict = grade(exercise, file)
        if exercise.task.kind == "kernel" and find_spec("triton"):
            assert_agree(grade(exercise, file, compiled=False), verdict)
        assert "Traceback" not in verdict.report
        return verdict

    return graded
