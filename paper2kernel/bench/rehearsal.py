"""Runs a suite with no GPU and no arithmetic, to see what it would ask of the GPU.

As a script it answers the questions of `freshness.py`, in a process of its own: the pretended GPU is process-wide, and
the workspace's caches remember it.
"""

import json
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from paper2kernel import workspace
from paper2kernel.simulator.pretend import pretend_gpu

from .steps import INPUTS, Steps, describe, first_difference, noting_launches, watched

_LARGE = 2**16  # elements of a float tensor that is not worth computing
_PASSED_OVER = ("torch.", "paper2kernel.simulator.pretend", "paper2kernel.simulator.operators")


class _Idle(TorchDispatchMode):
    """Notes the workspace's PyTorch operations. Large float results are allocated, and their memory is never touched.

    Integers and small tensors are computed, since launchers read lengths and offsets.
    """

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self.steps = steps

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.is_view or torch.Tag.inplace_view in func.tags:
            return func(*args, **kwargs)
        if _caller().startswith(f"{workspace.__name__}."):
            self.steps.note(describe([str(func), args, sorted(kwargs.items())]))
        if func is torch.ops.aten.empty_like.default:  # on meta, an axis of length 1 would get another stride
            return func(*args, **kwargs)
        tensors = _tensors((args, kwargs))
        if tensors and "device" not in kwargs and not any(map(_is_large, tensors)):
            return func(*args, **kwargs)
        meta_args, meta_kwargs = tree_map_only(torch.Tensor, lambda x: _like(x, "meta"), (args, kwargs))
        try:
            outputs = func(*meta_args, **meta_kwargs | ({"device": "meta"} if "device" in kwargs else {}))
        except (NotImplementedError, RuntimeError):  # the result's shape depends on the values
            return func(*args, **kwargs)
        if not any(map(_is_large, [*tensors, *_tensors(outputs)])):
            return func(*args, **kwargs)
        given = dict(zip(map(id, _tensors((meta_args, meta_kwargs))), tensors, strict=True))  # for work in place
        return tree_map_only(torch.Tensor, lambda x: given[id(x)] if id(x) in given else _blank(x), outputs)


def _tensors(tree: object) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def _is_large(x: torch.Tensor) -> bool:
    return x.is_floating_point() and x.numel() > _LARGE


def _like(x: torch.Tensor, device: str) -> torch.Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device)


def _blank(x: torch.Tensor) -> torch.Tensor:
    return _like(x, "cpu") if _is_large(x) else _like(x, "cpu").zero_()


def _caller() -> str:
    """The module that called PyTorch."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_globals.get("__name__", "").startswith(_PASSED_OVER):
        frame = frame.f_back
    return frame.f_globals.get("__name__", "") if frame else ""


def rehearse(name: str, card: Mapping[str, Any]) -> Iterator[dict[str, list[str]]]:
    """For each case of a suite, the steps that make its inputs and those of each contestant of ours."""
    suite = import_module(f"{workspace.__name__}.benchmarks.suites.{name}")
    steps = Steps()
    torch.manual_seed(0)
    with pretend_gpu(card, _Idle(steps)), noting_launches(steps, card, run=False):
        for case in suite.cases():
            ran = {INPUTS: steps.take()}
            for contestant, prepare in watched(case).items():
                call = prepare()
                call()  # it may fill caches
                steps.take()
                call()
                ran[contestant] = steps.take()
            yield ran


def _answer(suite: str, card: Mapping[str, Any], expected: list[dict[str, list[str]]] | None) -> dict[str, Any]:
    """What the suite runs; or, with `expected`, the first way in which that differs."""
    try:
        if expected is None:
            return {"ran": list(rehearse(suite, card))}
        return {"difference": first_difference(expected, rehearse(suite, card))}
    except ModuleNotFoundError as error:
        if not (error.name or "paper2kernel").startswith("paper2kernel"):
            return {"obstacle": f"its suite needs {error.name}, which is not installed"}
        failure: BaseException = error
    except (Exception, SystemExit) as error:
        failure = error
    return {"difference": f"its suite stops with {type(failure).__name__}: {failure}".partition("\n")[0].rstrip(": ")}


if __name__ == "__main__":
    root, file = map(Path, sys.argv[1:])
    workspace.activate(root)
    import_module("torch._dynamo")  # registered operators import it when first called, and it would ask about the GPU
    file.write_text(json.dumps([_answer(*question) for question in json.loads(file.read_bytes())]), encoding="utf-8")
