import importlib
import math
import os
import subprocess
import sys

import pytest
import torch

from paper2kernel import layout, workspace
from paper2kernel.bench.case import Case, WrongResult, measure

SUITES = sorted(path.stem for path in (workspace.root() / "benchmarks/suites").glob("[!_]*.py"))


def contest(answers, meter=lambda call: 1.0):
    contestants = {name: (lambda answer=answer: answer) for name, answer in answers.items()}
    return Case({}, contestants, error=lambda result: abs(result - 42), tolerance=0.5, meter=meter)


def out_of_memory():
    raise torch.OutOfMemoryError


@pytest.mark.parametrize("answer", [43, math.nan])
def test_a_wrong_result_of_ours_is_never_timed(answer):
    with pytest.raises(WrongResult, match="ours, fast"):
        measure(contest({"ours, fast": lambda: answer}), rounds=1)


def test_a_peer_that_fails_is_listed_with_the_reason():
    row = measure(contest({"ours": lambda: 42, "wrong": lambda: 40, "large": out_of_memory}), rounds=2)
    assert row.samples == {"ours": [1.0, 1.0]}
    assert row.absent == {"wrong": "wrong result (relative error 2)", "large": "out of memory"}


def test_every_round_has_every_contestant_in_a_shuffled_order():
    order = []
    answers = {"ours": lambda: 42.0, "a": lambda: 42.1, "b": lambda: 42.2}
    measure(contest(answers, meter=lambda call: order.append(call()) or 1.0), rounds=7)
    rounds = [tuple(order[start : start + 3]) for start in range(0, 21, 3)]
    assert all(sorted(each) == [42.0, 42.1, 42.2] for each in rounds)
    assert len(set(rounds)) > 2


@pytest.mark.parametrize("name", SUITES)
def test_a_suite_names_real_claims(name):
    suite = importlib.import_module(f"paper2kernel.workspace.benchmarks.suites.{name}")
    assert [layout.claim_problem(claim) for claim in suite.CLAIMS] == [None] * len(suite.CLAIMS)


@pytest.mark.parametrize(("arguments", "cause"), [([], "needs a GPU"), (["sofmax"], "no suite 'sofmax'")])
def test_bench_says_why_it_cannot_run_and_writes_nothing(tmp_path, arguments, cause):
    command = [sys.executable, "-m", "paper2kernel", "bench", *arguments, "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / "out").exists()
