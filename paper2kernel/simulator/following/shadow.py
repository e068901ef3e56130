"""Carries the symbolic contents of tensors through PyTorch's operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ..errors import Unsupported
from ..numbers.reals import Reals
from ..operators import UNINITIALISED, look_inside
from .computed import COMPUTED, ON_OPEN_INTEGERS
from .decomposed import decomposition, is_composite
from .moved import MOVED, move
from .storages import Storages

_FILLED = {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "_unsafe_view", "is_same_size"}
_COPIES = {"clone": 0, "_to_copy": 0, "copy_": 1}  # which argument is the source
_OVERWRITING = {"copy_", "fill_", "zero_"}  # these do not read their first argument


class Shadow(Storages, TorchDispatchMode):
    """While active, follows the PyTorch calls on symbolic tensors that this folder lists, and refuses the rest."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if func.namespace != "aten":  # a registered operator: follow what it does inside
            return look_inside(self, func, args, kwargs)
        if is_composite(func):
            with self:
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if self._domain.in_formula and torch.Tag.nondeterministic_seeded in func.tags:
            raise Unsupported(f"the reference draws random numbers, with torch's {name}")
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        reads_values = not (func.is_view or torch.Tag.inplace_view in func.tags or name in UNINITIALISED | _FILLED)
        written = list(_written_by(func, args, kwargs)) if reads_values else []
        for x in written:
            self._undo.save(x)
        for x in tensors[name in _OVERWRITING :] if reads_values else ():
            self._fill_integers(x)
        if reads_values and not self._can_stay_open(func, name, args, kwargs, tensors):
            for x in tensors:
                self.settle(x)
        if reads_values and any(map(self.is_symbolic, tensors)):
            for x in written:
                self._storage(x)  # the rest of it keeps its contents
            result = self._follow(func, name, args, kwargs)
        else:
            result = func(*args, **kwargs)
            if name in UNINITIALISED:
                self._storage(result, blank=True)
            for x in written:
                if x.untyped_storage()._cdata in self._storages:
                    self._write(x, None)
        old = set() if name == "lift_fresh" else {x.untyped_storage()._cdata for x in tensors}
        for x in tree_leaves(result):
            if isinstance(x, torch.Tensor) and x.untyped_storage()._cdata not in old:
                self._undo.ignore(x)
        return result

    def _can_stay_open(self, func: Any, name: str, args: Any, kwargs: Any, tensors: list[torch.Tensor]) -> bool:
        pure = name.removesuffix("_")
        if name.startswith("bitwise"):
            return all(x.dtype == torch.bool for x in tensors)
        is_listed = pure in ON_OPEN_INTEGERS or name in _COPIES or decomposition(func, pure) is not None
        return is_listed or self._is_scatter_by_open_index(pure, args, kwargs)

    def _follow(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        """Run an operator on the real tensors, for its checks and the layout of its results, and on their contents."""
        pure = name.removesuffix("_")
        options = {key: value for key, value in kwargs.items() if key != "out"}
        if definition := decomposition(func, pure):
            with self, torch.no_grad():
                return definition(*args, **kwargs)
        if name in _COPIES:
            contents: Any = self.read(source := args[_COPIES[name]])
            writers, result = self._writers(source), func(*args, **kwargs)
            is_cut = source.is_floating_point() and not result.is_floating_point() and result.dtype != torch.bool
            self._put(result, self._truncated(contents) if is_cut else contents, writers)
            return result
        if self._is_scatter_by_open_index(pure, args, options):
            contents = self._scatter_by_open_index(*args)
            self._put(result := args[0] if name != pure else torch.empty_like(args[0]), contents)
            return result
        if any(torch.is_tensor(x) for x in tree_leaves(options)) or not (pure in COMPUTED or pure in MOVED):
            whose = "reference" if self._domain.in_formula else "launcher"
            raise Unsupported(f"the {whose} calls torch's {name} on unknown numbers, and the simulator cannot follow")
        operands = tree_map_only(torch.Tensor, self.read, args) if pure in COMPUTED else ()
        before = {id(x): self.read(x) for x in args if torch.is_tensor(x) and pure in MOVED}
        result = func(*args, **kwargs)
        if pure in MOVED:
            contents = move(func, pure, args, options, lambda x: before[id(x)])
        else:
            contents = COMPUTED[pure](*operands, **options)
        if isinstance(result, tuple):
            for tensor, part in zip(result, contents, strict=True):
                self._put(tensor, part)
        elif torch.is_tensor(result):
            self._put(result, contents)
        return result if isinstance(result, tuple | torch.Tensor) else contents

    def _truncated(self, x: Reals) -> Reals:
        return Reals(self._domain, self._domain.numbers(np.trunc(self._domain.concrete(x.values, np.dtype(float)))))

    def _is_scatter_by_open_index(self, name: str, args: Any, options: Any) -> bool:
        """As in the backward pass of `max` along an axis, which would otherwise have to know each place."""
        if name != "scatter" or options or not (args[0].is_floating_point() and torch.is_tensor(args[3])):
            return False
        target, dim, index, source = args
        return self.is_symbolic(index) and index.shape == source.shape == target.narrow(dim, 0, 1).shape

    def _scatter_by_open_index(self, target: Any, dim: int, index: Any, source: Any) -> Reals:
        old = self.read(target)
        return old.choose(self.read(index) == np.indices(old.shape)[dim], self.read(source), old)


def _written_by(func: Any, args: Any, kwargs: Any) -> Iterator[torch.Tensor]:
    for position, parameter in enumerate(func._schema.arguments):
        if parameter.alias_info and parameter.alias_info.is_write:
            value = args[position] if position < len(args) else kwargs.get(parameter.name)
            yield from filter(torch.is_tensor, tree_leaves(value))
