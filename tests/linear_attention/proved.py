"""The terms of both recurrences' theorems, as functions of one head's arrays in the references' order."""

from functools import partial

from paper2kernel.proof import evaluate
from paper2kernel.workspace.derivations.gated_delta_rule import forms as delta_forms
from paper2kernel.workspace.derivations.gated_delta_rule import gradients as delta_gradients
from paper2kernel.workspace.derivations.gated_delta_rule import walk as delta_walk
from paper2kernel.workspace.derivations.linear_attention import forms, gradients, walk
from paper2kernel.workspace.derivations.linear_attention.backpropagation import dfinal, dO
from paper2kernel.workspace.derivations.linear_attention.decays import K, Q, T, V, a, b, c, d_k, d_v, f, i, initial


def in_floats(values):
    """As `Terms`, for numpy's arrays."""
    return lambda term, over: evaluate(term, values, over)


def _one_head(results, symbols, evaluator, *arrays):
    values = dict(zip(symbols, arrays, strict=True))
    (length, keys), width = values[Q].shape, values[V].shape[1]
    terms, sizes = evaluator(values | {T: length, d_k: keys, d_v: width}), {i: length, f: keys, c: width}
    return tuple(terms(term, {index: sizes[index] for index in axes}) for term, *axes in results)


def _inputs(delta):
    return Q, K, V, a, *[delta_forms.beta] * delta, initial


def loop(evaluator, *, delta):
    """The outputs and the final state of the loop S."""
    proved = delta_forms if delta else forms
    return partial(_one_head, [(proved.O[i, c], i, c), (proved.S[T, f, c], f, c)], _inputs(delta), evaluator)


def derivatives(evaluator, *, delta):
    """The terms that are proved to be the derivatives of the loss through that loop."""
    proved = delta_gradients if delta else gradients
    results = [(proved.dQ[i, f], i, f), (proved.dK[i, f], i, f), (proved.dV[i, c], i, c), (proved.da[i], i)]
    results += [(delta_gradients.dbeta[i], i)] * delta + [(proved.dS[0, f, c], f, c)]
    return partial(_one_head, results, (*_inputs(delta), dO, dfinal), evaluator)


def walk_back(arrays, C, *, delta):
    """Where the proved walk back over chunks of C tokens ends: at the initial state's gradient."""
    edges = [*range(0, len(arrays[0]), C), len(arrays[0])]
    results = [((delta_walk if delta else walk).carried[0, f, c], f, c)]
    return _one_head(results, (*_inputs(delta), dO, dfinal, b, walk.N), in_floats, *arrays, edges, len(edges) - 1)[0]
