"""A file that `upgrade` left at an earlier release does not stop the build. Other mistakes still do."""

import pytest

from paper2kernel.layout import bundle
from paper2kernel.site.build import build
from paper2kernel.site.page import SiteError


@pytest.mark.parametrize(
    ("behind", "text", "notice"),
    [
        ("docs/index.md", "@@ code impl/gone.py", True),
        ("impl/old.py", "@@ code impl/old.py new_name", True),
        ("docs/index.md", "[a link](gone.md)", False),
        ("docs/other.md", "[a link](other.md#new-heading)", False),
    ],
)
def test_only_the_files_left_behind_are_excused(small, tmp_path, capsys, behind, text, notice):
    for file, content in {"docs/index.md": f"# Home\n\n{text}\n", "docs/other.md": "# A\n", "impl/old.py": ""}.items():
        (small / file).write_text(content)
    (small / bundle.MANIFEST).write_bytes(bundle.Manifest(bundle.LAYOUT, behind=["docs/third.md"]).encoded())
    with pytest.raises(SiteError):
        build(tmp_path / "out")
    (small / bundle.MANIFEST).write_bytes(bundle.Manifest(bundle.LAYOUT, behind=[behind]).encoded())
    assert (f"your edited {behind}" in build(tmp_path / "out").read_text()) == notice
    assert "warning: " in capsys.readouterr().err
