"""A record goes stale when what ran changes, and only then. Each test edits a copy of the real kernels."""

import ast
import dataclasses
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from paper2kernel import workspace
from paper2kernel.bench import freshness, records
from paper2kernel.bench.records import Record, Row
from paper2kernel.layout.fingerprint import fingerprint
from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle

pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(bool(triton_obstacle()), reason=str(triton_obstacle()))

H100 = {"name": "H100", "major": 9, "minor": 0, "multi_processor_count": 132, "shared_memory_per_block_optin": 232448}
SOURCES = ["paper2kernel.workspace.benchmarks.suites.probe", "paper2kernel.workspace.ops"]
PROBE = """
from functools import partial
import torch
from paper2kernel import ops
from paper2kernel.bench.case import Case
from .. import attention, softmax
from . import gated_delta_rule, minimal_attention, minimal_softmax

def cases():
    for rows, V in [(4000, 1000), (4000, 128_256), (10, 1_000_000)]:
        shape = {"dtype": "fp32", "rows": rows, "V": V}
        yield softmax.case(shape, {"ours": ops.softmax})
        yield softmax.case(shape, {"ours": partial(ops.softmax_topk, k=5)})
    for kernel in ("safe", "online"):
        yield softmax.case(shape, {"ours": partial(ops.softmax, kernel=kernel)})
    q, k, v = attention.normal_inputs(1, 2, 1024, 64)
    for name in ("ours", "ours, portable", "ours, chunked"):
        yield attention.case({"pass": "both"}, (q, k, v), attention.pick(name))
    yield attention.case({"pass": "forward"}, (q[:, :, :1], k, v), attention.pick("ours"))
    mask, lengths = torch.ones(1024, 1024, dtype=torch.bool, device="cuda"), torch.tensor([5], device="cuda")
    for option in ({"attn_mask": mask}, {"key_lengths": lengths}):
        yield attention.case({"pass": "forward"}, (q, k, v), {"ours": partial(ops.flash_attention, **option)})
    yield attention.case({"pass": "both"}, attention.normal_inputs(1, 2, 1024, 256), attention.pick("ours"))
    for minimal in (minimal_attention.lifted, minimal_softmax.chunked):
        yield attention.case({"pass": "both"}, (q, k, v), {"ours": minimal})
    first_step = partial(minimal_attention.climbed, minimal_attention.climb.Step())
    yield attention.case({"pass": "forward"}, (q, k, v), {"ours": first_step})
    yield minimal_softmax.softmax_backward(10, 32_000)
    yield softmax.case(shape, minimal_softmax.MINIMAL)
    *inputs, do = gated_delta_rule.tensors(1, 128)
    yield Case({}, {"ours": partial(gated_delta_rule.prepare, ops.gated_delta_rule, inputs, do, "both")})
"""
TILES = [  # every table or constant that sizes a measured kernel's tiles
    ("attention/tiles.py", r"Tiles\((\d+), (\d+), ", lambda m: f"Tiles({m[1]}, {int(m[2]) // 2}, "),
    ("attention/tiles.py", r"side = 64", "side = 32"),
    ("flash_attention_3/launch.py", r"64: \(128, 8\)", "64: (128, 4)"),
    ("online_softmax/plans.py", r"2048 // width", "4096 // width"),
    ("online_softmax/plans.py", r"\(32_768, _most", "(16_384, _most"),
    ("online_softmax/plans.py", r"8192 // abreast", "4096 // abreast"),
    ("online_softmax/plans.py", r"power_of_two\(V\), 512\)", "power_of_two(V), 256)"),
    ("online_softmax/printed.py", r"4096", "2048"),
    ("online_softmax/minimal.py", r"2048", "512"),
    ("memory_efficient_attention/minimal.py", r"= 64\b", "= 32"),
    ("flash_attention/minimal.py", r"else 64", "else 32"),
    ("flash_attention/climb.py", r"Bc: int = 64", "Bc: int = 32"),
    ("recurrence/tiles.py", r"C=64", "C=32"),
]


def make_copy(root):
    for part in ("impl", "ops", "benchmarks"):
        shutil.copytree(workspace.BUNDLED / part, root / part, ignore=shutil.ignore_patterns("__pycache__", "records"))
    shutil.copy(workspace.BUNDLED / "workspace.json", root)
    (root / "benchmarks/suites/probe.py").write_text(PROBE)
    return root


def rehearse():
    (answer,) = freshness.rehearsals([("probe", H100, None)])
    assert "ran" in answer, answer
    return answer["ran"]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(workspace, "__path__", [str(make_copy(tmp_path_factory.mktemp("measured")))])
        rows = [Row({}, "gpu_seconds", 0, {}, steps=steps) for steps in rehearse()]
        versions = {name: version(name) for name in ("torch", "triton")}
        return Record(2, "probe", ["a.speed"], "2026", "H100", versions, SOURCES, fingerprint(*SOURCES), rows, H100)


@pytest.fixture
def copy(record, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "__path__", [str(make_copy(tmp_path))])
    return tmp_path


def edit(path, old, new):
    text, count = re.subn(old, new, path.read_text())
    assert count, f"{path} no longer holds {old}"
    path.write_text(text)


def launches(steps):
    return {step for contestant in steps.values() for step in contestant[:-1]}


def test_the_probe_launches_every_kernel_that_a_committed_record_measures(record):
    def kernels(rows):
        return {step.split()[0] for row in rows for step in launches(row.steps)}

    assert kernels(record.rows) >= kernels(row for each in records.newest().values() for row in each.rows) != set()


def test_a_change_to_any_kernel_changes_each_of_its_launches(record, copy):
    for path in (copy / "impl").rglob("*.py"):
        lines = path.read_text().split("\n")
        for node in reversed(ast.parse("\n".join(lines)).body):
            if isinstance(node, ast.FunctionDef) and node.name.endswith("_kernel"):
                language = "gl" if "gluon" in ast.unparse(node.decorator_list[0]) else "tl"
                wait = f'    {language}.inline_asm_elementwise("// edited", "=r", [], {language}.int32, False, 1)'
                lines.insert(node.end_lineno, wait)
        path.write_text("\n".join(lines))
    for row, steps in zip(record.rows, rehearse(), strict=True):
        assert launches(row.steps) and launches(row.steps).isdisjoint(launches(steps))
    assert record.freshness == ("stale", "on_chip_kernel has changed")


def test_a_change_to_any_tile_size_changes_its_cases(record, copy):
    for file, old, new in TILES:
        edit(copy / "impl" / file, old, new)
    assert [launches(row.steps) for row, steps in zip(record.rows, rehearse(), strict=True) if row.steps == steps] == []
    assert record.stale


def test_rewording_and_renaming_change_nothing_and_the_answer_is_kept(record, copy):
    for path in (*(copy / "impl").rglob("*.py"), *(copy / "ops").rglob("*.py")):
        text = path.read_text().replace(" must ", " has to ").replace("it needs", "it wants")
        path.write_text("\n\n" + re.sub(r"\b(acc|m_new|rescale|forward_kernel|absorb_block)\b", r"\1_renamed", text))
    assert fingerprint(*SOURCES) != record.fingerprint
    assert record.freshness == ("fresh", "")
    with pytest.MonkeyPatch.context() as patches:
        patches.setattr(freshness, "_known", {})
        patches.setattr(subprocess, "run", None)
        assert not record.stale


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("impl/online_softmax/forward.py", r"(?s)\A.*", "raise SystemExit", "its suite stops with SystemExit"),
        ("impl/online_softmax/forward.py", r"num_warps=plan.warps", "num_warps=2", "on_chip_kernel has changed"),
        ("ops/softmax_operators.py", r"forward.softmax\(x, ", "forward.softmax(x.clone(), ", "steps of 'ours'"),
    ],
)
def test_other_changes_to_what_ran(record, copy, file, old, new, reason):
    edit(copy / file, old, new)
    assert record.stale and reason in record.freshness.reason


def test_only_a_fresh_record_is_given_todays_fingerprint(record, copy):
    path = records.write(record, records.folder())
    edit(copy / "ops/devices.py", " must ", " has to ")
    assert records.confirm(["probe"]) == {"probe": ("fresh", "")}
    confirmed = records.read(path)
    assert confirmed == dataclasses.replace(record, fingerprint=fingerprint(*SOURCES)) != record
    edit(copy / "impl/online_softmax/forward.py", r"num_warps=plan.warps", "num_warps=2")
    assert records.confirm(["probe"])["probe"].state == "stale" and records.read(path) == confirmed


def test_with_another_triton_freshness_is_unknown_once_a_source_has_changed(record, copy, monkeypatch):
    other = dataclasses.replace(record, versions=record.versions | {"triton": "2.0.0"})
    monkeypatch.setattr(records, "newest", lambda: {"probe": other})
    assert [measurement.status for measurement in records.measurements()] == ["passed"]
    edit(copy / "ops/devices.py", " must ", " has to ")
    ((_, status, detail),) = records.measurements()
    assert status == "not run" and "comparing needs triton 2.0.0" in detail and not other.stale


HOST = '''
LIMIT = 3
def cheap(x): return x
def costly(x): return sorted(x)
def never_called(): return 1
def timed(x, *, count: int = 2):
    """Words."""
    if count > LIMIT:
        raise ValueError(f"{count} is too many")
    doubled = x * count
    return cheap(doubled)
'''


@pytest.mark.parametrize(
    ("old", "new", "state"),
    [
        ("{count} is too many", "no more than {LIMIT}, please", "fresh"),
        (r"doubled|count|LIMIT", r"\g<0>_renamed", "fresh"),
        ("return 1", "return 2", "fresh"),
        (r"cheap\(doubled", "costly(doubled", "stale"),
        (r"x \* count", "list(x) * count", "stale"),
        (r"return x\n", "return x[:]\n", "stale"),
    ],
)
def test_a_time_on_the_host_also_follows_the_python_that_ran(tmp_path, monkeypatch, old, new, state):
    (tmp_path / "host.py").write_text(HOST)
    program = (
        "import json, pathlib; from paper2kernel import workspace; workspace.activate(pathlib.Path.cwd()); "
        "from paper2kernel.bench import host_code; from paper2kernel.workspace import host; "
        "print(json.dumps(sorted(host_code.run_by(lambda: host.timed([1])))))"
    )
    ran = json.loads(subprocess.check_output([sys.executable, "-P", "-c", program], cwd=tmp_path))
    monkeypatch.setattr(workspace, "__path__", [str(tmp_path)])
    monkeypatch.setattr(freshness, "rehearsals", lambda questions: [{"difference": ""}] * len(questions))
    sources, rows = ["paper2kernel.workspace.host"], [Row({}, "host_seconds", 0, {}, steps={"ours": ["all 0"]})]
    versions = {name: version(name) for name in ("torch", "triton")}
    timed = Record(2, "host", [], "2026", "H100", versions, sources, fingerprint(*sources), rows, H100, ran)
    edit(tmp_path / "host.py", old, new)
    assert len(ran) == 2 and timed.freshness.state == state


def test_a_rehearsal_allocates_with_the_strides_that_a_gpu_would(copy):
    """One token for each of many sequences: its axis of length 1 has a stride too, which the kernels are given."""
    probe = PROBE.partition("def cases")[0] + "def cases():\n"
    probe += "    q = torch.empty(64, 1, 32, 128, device='cuda').transpose(1, 2)\n"
    probe += "    assert torch.empty_like(q).stride() == q.stride()\n    yield from ()\n"
    (copy / "benchmarks/suites/probe.py").write_text(probe)
    assert rehearse() == []
