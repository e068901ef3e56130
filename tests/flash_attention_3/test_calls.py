"""The calls that models make, through the public functions: on the model of Hopper, and on a Hopper GPU."""

from dataclasses import replace
from functools import partial
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device, lengths
from paper2kernel.testing.strategies import PATTERNS, seeds
from paper2kernel.workspace.impl.flash_attention_3.calls import triton_obstacle
from paper2kernel.workspace.oracles.attention_cases import AttentionCase, attention_cases, fewer_examples, run_attention
from paper2kernel.workspace.tests.flash_attention.packed import check_packed
from paper2kernel.workspace.tests.flash_attention.weights import weights_used
from paper2kernel.workspace.tests.flash_attention_3.cases import KEY, assert_keeps_to_its_window

if obstacle := triton_obstacle():
    pytest.skip(obstacle, allow_module_level=True)

from paper2kernel.workspace.tests.flash_attention_3.modelled import on_the_model

pytestmark = pytest.mark.claim("flash_attention_3.calls")
attention = partial(ops.flash_attention, kernel="hopper")
BASE = AttentionCase(L=301, S=333, E=64, group=2, dtype=torch.bfloat16, layout="heads_last", logsumexp=True)
CAUSAL, CACHED = replace(BASE, causal="top_left"), replace(BASE, causal="bottom_right")
CALLS = {
    "width 72": replace(BASE, E=72),
    "width 256": replace(CAUSAL, E=256),
    "widths 192 and 128": replace(CACHED, E=192, Ev=128),
    "widths 40 and 200, fp16": replace(BASE, E=40, Ev=200, dtype=torch.float16),
    "widths 128 and 32": replace(CACHED, E=128, Ev=32),
    "window": replace(CAUSAL, E=128, window=(70, None)),
    "window on both sides, fp16": replace(BASE, window=(200, 3), window_alignment="bottom_right", dtype=torch.float16),
    "key lengths": replace(CACHED, batch=(3,), key_lengths=True),
    "Gemma 2": replace(CAUSAL, E=256, window=(140, None), softcap=5.0),
    "soft cap, fp16": replace(CAUSAL, E=128, softcap=50.0, dtype=torch.float16),
    "gpt-oss": replace(CACHED, window=(127, None), sinks=True),
    "dropout": replace(CAUSAL, dropout_p=0.3),
    "all at once": replace(
        CACHED, E=128, batch=(3,), key_lengths=True, window=(9, 0), softcap=2.0, sinks=True, dropout_p=0.5
    ),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture(autouse=True, params=["model", pytest.param("GPU", marks=pytest.mark.gpu)])
def counts(request, monkeypatch, record_property):
    """What the model counts; None on a GPU."""
    if request.param == "model":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        record_property("detail", "in the model of Hopper")
        with on_the_model() as counts:
            yield counts
    elif torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    else:
        yield None


def like(n):
    """Any length on the model. On a GPU, one for which the small kernels need not be compiled again."""
    return lengths(n) if device() == "cpu" else st.integers(-n // 16 + 2, 30).map(lambda steps: n + 16 * steps)


@each_call
@fewer_examples(6)
@given(data=st.data())
def test_any_lengths_and_scores(call, data):
    changes = {"L": like(call.L), "S": like(call.S), "pattern": st.sampled_from(PATTERNS), "seed": seeds()}
    data.draw(st.just(call) | st.builds(partial(replace, call), **changes)).check(attention)


@pytest.mark.parametrize(("E", "Ev"), list(product([8, 96, 136, 248], [24, 120, 168])))
def test_each_pair_of_widths_that_has_its_own_buffers(E, Ev):
    """No width fills its buffer. The next head's numbers follow in memory, and must not be read in place of zeros."""
    replace(CAUSAL, L=150, S=150, E=E, Ev=Ev, heads=2, group=1, dtype=torch.float16).check(attention)


@fewer_examples(4)
@given(data=st.data())
def test_any_combination_of_options(counts, data):
    if counts is None:
        pytest.skip("on a GPU each draw would compile for many seconds")
    widths, limits = st.integers(1, 32).map(lambda n: 8 * n), st.none() | lengths(200) | st.just(0)
    options = {
        "dtype": st.sampled_from([torch.bfloat16, torch.float16]),
        "batch": st.sampled_from([(1,), (3,)]),
        "group": st.integers(1, 2),
        "layout": st.sampled_from(["contiguous", "heads_last"]),
        "causal": st.sampled_from([None, "top_left", "bottom_right"]),
        "softcap": st.sampled_from([None, 0.5, 50.0]),
        "dropout_p": st.sampled_from([0.0, 0.0, 0.3]),
        **dict.fromkeys(["key_lengths", "sinks", "logsumexp"], st.booleans()),
    }
    if window := data.draw(st.none() | st.tuples(limits, limits)):
        options |= {"window": window, "window_alignment": st.sampled_from(["top_left", "bottom_right"])}
    data.draw(attention_cases(300, 300, E=widths, Ev=widths, **options)).check(attention)


@each_call
def test_as_accurate_as_pytorch_and_in_one_sweep(call, counts):
    """Also with more queries than keys, where some rows see none."""
    problem, results = replace(call, L=call.S, S=call.L, pattern="normal", logsumexp=False).run(attention)
    problem.assert_within_bounds(results)
    problem.assert_as_accurate_as_pytorch({name: results[name] for name in ("O", "dQ", "dK", "dV")})
    if counts is not None and not call.dropout_p:
        assert counts["forks"] <= 2 * 4  # each of the four programs, forward and backward


@pytest.mark.parametrize("name", ["width 256", "widths 192 and 128", "window", "key lengths", "gpt-oss"])
def test_scores_that_climb_take_the_careful_sweep(name, counts):
    problem, arguments = replace(CALLS[name], pattern="normal").build()
    problem.Q[..., 0] = 8
    problem.K[..., 0] = (-4 * KEY[: BASE.S] / problem.tau / 8).to(problem.K)
    problem.assert_within_bounds(run_attention(attention, problem, **arguments))
    assert counts is None or counts["forks"] > 2 * 4


@pytest.mark.parametrize("name", ["Gemma 2", "soft cap, fp16"])
def test_a_soft_cap_on_huge_scores(name):
    """Every score is then ±c, and none has a gradient. In bf16, Q Kᵀ overflows until it is scaled."""
    problem, arguments = replace(CALLS[name], pattern="normal").build()
    size = 1e19 if problem.Q.dtype == torch.bfloat16 else 1e4
    problem.Q[..., 0], problem.K[..., 0] = 4 * size, problem.K[..., 0].sign() * size
    results = run_attention(attention, problem, **arguments)
    problem.assert_within_bounds({name: results[name] for name in ("O", "L", "dV")})
    assert not results["dQ"].any() and not results["dK"].any()


@pytest.mark.parametrize(("softcap", "E"), [(2.0**-10, 64), (4.0, 8), (50.0, 8), (2.0**10, 64)])
def test_a_soft_cap_keeps_the_accuracy_of_small_scores(softcap, E):
    """An error in tanh is multiplied by the cap. The logsumexp of the first rows, which see few keys, shows it."""
    replace(CALLS["soft cap, fp16"], S=3, E=E, softcap=softcap, pattern="normal").check(attention)


def test_what_follows_a_sequences_keys_is_never_read():
    problem, arguments = CALLS["key lengths"].build()
    K, V = problem.K.clone(), problem.V.clone()
    for b, length in enumerate(arguments["key_lengths"]):
        K[b, :, length:] = V[b, :, length:] = torch.nan
    problem.assert_within_bounds(run_attention(attention, replace(problem, K=K, V=V), **arguments))


@pytest.mark.parametrize("E", [64, 256])
@pytest.mark.parametrize("S", [1, 70])
def test_key_lengths_on_keys_and_values_that_are_stored_differently(S, E):
    """Their batches then lie different numbers of tokens apart, as do their gradients'."""
    problem, arguments = replace(CALLS["key lengths"], L=70, S=S, E=E, Ev=32, heads=2).build()
    problem = replace(problem, V=problem.V.contiguous())
    problem.assert_within_bounds(run_attention(attention, problem, **arguments))


def test_key_lengths_on_sequences_that_overlap():
    """Each batch starts one token after the last. Their gradients, which cannot overlap, get other strides."""
    problem, arguments = replace(CALLS["key lengths"], L=70, S=70).build()
    K, V = (X.as_strided(X.shape, (64, 64, 64, 1)) for X in (problem.K, problem.V))
    problem = replace(problem, K=K, V=V)
    problem.assert_within_bounds(run_attention(ops.flash_attention, problem, **arguments))


def test_a_sink_of_minus_infinity_is_none():
    problem, arguments = replace(CALLS["gpt-oss"], L=BASE.S, S=BASE.L).build()
    without = attention(problem.Q, problem.K, problem.V, **arguments | {"sinks": None})
    nothing = torch.full_like(problem.sinks, -torch.inf)
    assert_matches(attention(problem.Q, problem.K, problem.V, **arguments | {"sinks": nothing}), without)


@pytest.mark.parametrize("width", [128, 256])
@pytest.mark.parametrize("window", [(0, 0), (63, 1), (64, None), (127, 0), (129, 65), (None, 128)], ids=str)
def test_a_window_ends_at_the_very_key(window, width):
    assert_keeps_to_its_window(attention, 256, 256, width, window, "top_left")
    assert_keeps_to_its_window(attention, 250, 187, width, window, "bottom_right")


@pytest.mark.parametrize("width", [64, 128, 256])
def test_dropout_keeps_the_weights_that_the_portable_kernels_keep(width):
    """At width 256 the backward pass is the portable one, so there a difference would give wrong gradients."""
    shape, arguments = (2, 2, 70, 131), {"dropout_p": 0.3}
    expected, _ = weights_used(ops.flash_attention, shape, 256, **arguments, kernel="portable")
    assert 0.69 < expected.float().mean() < 0.71
    assert all(torch.equal(kept, expected) for kept in weights_used(attention, shape, width, **arguments))


def test_a_window_skips_the_blocks_that_it_hides(counts):
    if counts is None:
        pytest.skip("only the model counts products")
    replace(CAUSAL, L=1024, S=1024, group=1, window=(128, None), pattern="normal").check(attention)
    blocks = 2 * 8 - 1  # of 128 × 128 scores; a causal mask alone leaves 36
    assert counts["products"] == 2 * 2 * (blocks + 4) + 2 * (2 * 4 + 1) * blocks


@pytest.mark.parametrize(
    "options",
    [
        {"E": 128, "Ev": 128, "causal": "top_left", "key_heads": 2},
        {"E": 64, "Ev": 64, "index": torch.int64, "dropout_p": 0.2},
        {"E": 256, "Ev": 256, "causal": "bottom_right", "window": (100, None), "softcap": 9.0, "sinks": True},
    ],
    ids=["causal", "dropout", "wide"],
)
def test_packed_sequences(options, counts):
    sizes = [(130, 130), (0, 3), (1, 1), (257, 60), (5, 0), (64, 300), (0, 0), (128, 128)]
    check_packed(sizes, 0, torch.bfloat16, **options, deterministic=False)
    assert counts is None or counts["products"]


def test_packed_sequences_cost_only_their_own_blocks(counts):
    if counts is None:
        pytest.skip("only the model counts products")
    check_packed([(384, 384), (0, 0), (1, 1), (130, 130)], 0, torch.bfloat16, E=64, Ev=64, deterministic=True)
    blocks = 4 * (9 + 1 + 4)  # for four heads; the 515 tokens as one sequence would take 25 each
    assert counts["products"] == 2 * 2 * (blocks + 4)


def test_more_packed_sequences_than_the_table_lists_at_once():
    check_packed(
        [(0, 0)] * 255 + [(3, 3), (140, 140), (2, 2)],
        0,
        torch.bfloat16,
        E=128,
        Ev=128,
        causal="top_left",
        key_heads=2,
        deterministic=False,
    )
