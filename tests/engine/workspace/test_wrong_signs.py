"""A wrong sign in the rescale factor, in any link of a real paper, fails `check` and names the claim."""

import pytest

from paper2kernel.layout import scaffold

CLAIM = "online_softmax.algorithm_3"

# Only the one claim's evidence runs, to keep this quick.
CONFTEST = f"""
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if any({CLAIM!r} in marker.args for marker in item.iter_markers("claim"))]
"""


@pytest.mark.parametrize(
    ("file", "right", "wrong", "kind", "unharmed"),
    [
        (
            "derivations/online_softmax/normalizer.py",
            "lambda d: d[j] * exp(m[j] - m[j + 1])",
            "lambda d: d[j] * exp(m[j + 1] - m[j])",
            "proof",
            "kernel",
        ),
        ("impl/online_softmax/reference.py", "d * np.exp(m - m_new)", "d * np.exp(m_new - m)", "property", "proof"),
        ("impl/online_softmax/normalizer.py", "d * exp(m - shift)", "d * exp(shift - m)", "kernel", "proof"),
    ],
    ids=["derivation", "reference", "kernel"],
)
def test_a_wrong_sign_fails_check_and_names_the_claim(tmp_path, make_folder, file, right, wrong, kind, unharmed):
    pytest.importorskip("triton")
    scaffold.copy_workspace(tmp_path)
    copy = make_folder(tmp_path)
    copy.write("conftest.py", CONFTEST)
    copy.edit(file, right, wrong)

    done, claims = copy.check("online_softmax")

    assert done.returncode == 1
    assert CLAIM in done.stderr
    failed = [evidence for evidence in claims[CLAIM] if evidence["status"] == "failed"]
    assert any(evidence["kind"] == kind and evidence["name"] for evidence in failed)  # a check, not a failed import
    assert {evidence["status"] for evidence in claims[CLAIM] if evidence["kind"] == unharmed} == {"passed"}
