"""A check of packed sequences: each attends within itself, as if it were alone."""

from itertools import accumulate, pairwise

import torch

from paper2kernel import ops
from paper2kernel.testing import assert_matches, device
from paper2kernel.workspace.oracles.attention import Attention
from paper2kernel.workspace.oracles.attention_cases import dropout_factors, run_attention

HEADS = 4


def check_packed(
    sizes,
    seed,
    dtype,
    index=torch.int32,
    key_heads=HEADS,
    E=16,
    Ev=16,
    causal=None,
    dropout_p=0.0,
    sinks=False,
    **options,
):
    """Compare each sequence, given as (queries, keys), with the oracle on that sequence alone."""
    cuts = [list(accumulate(side, initial=0)) for side in zip(*sizes, strict=True)]
    torch.manual_seed(seed)
    queries, keys, longest = cuts[0][-1], cuts[1][-1], max(75, *map(max, sizes))
    shapes = [(queries, HEADS, E), (keys, key_heads, E), (keys, key_heads, Ev), (queries, HEADS, Ev)]
    Q, K, V, dO = (2 * torch.randn(shape, dtype=dtype, device=device()) for shape in shapes)
    dL = torch.randn(queries, HEADS, device=device())
    offsets = [torch.tensor(side, dtype=index, device=device()) for side in cuts]
    sinks = (4 * torch.randn(HEADS, device=device())).requires_grad_() if sinks else None
    options |= {"enable_gqa": True, "causal_alignment": causal or "top_left", "return_logsumexp": True}

    def packed(Q, K, V, sinks):
        return ops.flash_attention_packed(
            Q, K, V, *offsets, longest, longest, dropout_p, bool(causal), sinks=sinks, **options
        )

    torch.manual_seed(seed)
    results = run_attention(packed, Attention(Q, K, V, dO, dL=dL), sinks=sinks)
    if dropout_p:
        factors = dropout_factors(ops.flash_attention, (len(sizes), HEADS, longest, longest), dropout_p, seed)

    of_sinks, expected, bound = results.pop("dσ", None), 0, 0
    left, right = options.get("window") or (None, None)
    for n, (query_span, key_span) in enumerate(zip(*map(pairwise, cuts), strict=True)):
        (L, S), rows, columns = sizes[n], slice(*query_span), slice(*key_span)
        visible, place = torch.ones(L, S, dtype=torch.bool, device=device()), (S - L) * (causal == "bottom_right")
        visible = visible.tril(place if causal else S if right is None else place + right)
        visible = visible.triu(-L if left is None else place - left)
        inputs = [X.transpose(0, 1) for X in (Q[rows], K[columns], V[columns], dO[rows])]
        Z = factors[n, :, :L, :S] if dropout_p else None
        alone = Attention(*inputs, visible=visible, Z=Z, dL=dL[rows].T, softcap=options.get("softcap"), sinks=sinks)
        own = {name: X[columns if name in ("dK", "dV") else rows].transpose(0, 1) for name, X in results.items()}
        alone.assert_within_bounds(own)
        if sinks is not None:
            expected, bound = expected + alone.plain()["dσ"], bound + alone.bounds()["dσ"]
    if sinks is not None:
        assert_matches(of_sinks, expected, bound, name="dσ")
