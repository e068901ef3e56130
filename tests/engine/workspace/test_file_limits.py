"""A file that is too large, too deep or endless is refused by name."""

import json
import os
import tomllib

import pytest

from paper2kernel.bench import records
from paper2kernel.checking import inventory, store
from paper2kernel.checking.evidence import promised
from paper2kernel.exercise.answers import Answers
from paper2kernel.layout import bundle
from paper2kernel.workspace import WorkspaceError

DEEP = "[" * 5000 + "]" * 5000
INVENTORY = "papers/demo/paper.toml"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (f"url = {DEEP}\n", "more than 32 levels deep"),
        ("url = " + "{a = " * 2000 + "1" + "}" * 2000 + "\n", "more than 32 levels deep"),
        ("a." * 5000 + "a = 1\n", "more than 32 levels deep"),
        ("# padding\n" * 120_000, "the limit is 1 MiB"),
        (f"url = {'9' * 5000}\n", "thousands of digits"),
    ],
    ids=["arrays", "tables", "dotted", "large", "digits"],
)
def test_an_inventory_past_a_limit(folder, extra, message):
    folder.paper("demo", extra=extra)
    with pytest.raises(WorkspaceError, match=f"{INVENTORY} .*{message}"):
        inventory.read("demo")


@pytest.mark.parametrize("quoted", ['"{}\\""', "'{}\\'", '"""\n""{}\n""""', "'''\n{}'''", '"x" # {}'])
def test_brackets_and_dots_in_text_are_no_nesting(folder, quoted):
    line = "unchecked = " + quoted.format("[{." * 100)
    folder.paper("demo", "one")
    folder.edit(INVENTORY, 'place = "§1"', f'{line}\nplace = "§1"')
    assert inventory.read("demo").claims[0].unchecked == tomllib.loads(line)["unchecked"].strip()


def test_thousands_of_mistakes_give_a_short_list(folder):
    folder.paper("demo", *["same"] * 3000)
    with pytest.raises(WorkspaceError) as refusal:
        inventory.read("demo")
    assert len(str(refusal.value).splitlines()) == 20


@pytest.mark.skipif(not os.path.exists("/dev/null"), reason="needs a device")
def test_a_device_is_not_read(folder):
    (folder.root / "papers/demo").mkdir()
    (folder.root / INVENTORY).symlink_to("/dev/null")
    with pytest.raises(WorkspaceError, match="is not an ordinary file"):
        inventory.read("demo")


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("benchmarks/records/deep.json", lambda root: records.newest()),
        ("answers/paper2kernel-progress.json", Answers),
        ("workspace.json", bundle.manifest),
    ],
)
def test_json_that_is_too_deep(folder, file, read):
    folder.write(file, DEEP)
    with pytest.raises(WorkspaceError, match=f"{file}.* more than 32 levels deep"):
        read(folder.root)


def test_stored_results_that_are_too_deep_count_as_none(folder):
    folder.write(".paper2kernel/results/demo.json", json.dumps({"format": 1})[:-1] + f', "modules": {DEEP}}}')
    assert store.read("demo") == {}


@pytest.mark.parametrize("terms", [600, 20_000])
def test_a_source_with_a_very_long_sum_is_still_hashed(folder, terms):
    file, hashes = "derivations/demo/long.py", set()
    for last in "12":
        folder.write(file, f'theorem("demo.one", {"x + " * terms}{last})')
        hashes.add(store.source_hash(file))
    assert len(hashes) == 2 and len(promised(file)) == 1
