"""Memory-efficient attention."""

from paper2kernel.exercise.catalogue import LONG, Budget, Exercise, Kernel, Loop, Mistake, Numpy, Proof
from paper2kernel.exercise.verdict import Finding

from ...impl.memory_efficient_attention.reference import summarize_chunk
from .attention import FAR_APART, FLOAT32_EXTREMES, FLOAT64_EXTREMES, LENGTHS, arguments, output

RESCALE = "        v_star = v_star * np.exp(m_star - m_new) + weights @ V[start : start + block]\n"
ADVANCE = "        m_star = m_new\n"

EXERCISES = [
    Exercise(
        "lazy_division",
        Proof(),
        hints=[
            "Put in the definition of p. Its denominator is `s_star` under another index. `by` takes a list.",
            "The denominator does not depend on i, so algebra lets it leave the sum. Finish `by=v_star`.",
        ],
        mistakes=[
            Mistake(
                "Dividing by n, as for a plain average.",
                'v[i]) / s_star, "It',
                'v[i]) / n, "It',
                Finding.UNPROVED,
                "is false",
            ),
            Mistake(
                "Stopping one step short.",
                "    proof.equals(v_star / s_star",
                "    # proof.equals(v_star / s_star",
                Finding.UNPROVED,
                "stops short",
            ),
        ],
    ),
    Exercise(
        "streaming_attention",
        Numpy(
            inputs=arguments("q K V block"),
            lengths={"queries": (1,), "keys": (1, 2, 3, 7, 12)},
            long=LONG,
            variants=[{"block": 1}, {"d": 3, "block": 4}, *FLOAT64_EXTREMES, FAR_APART],
            returns="m_star s_star v_star",
            expected=lambda q, K, V, block: [part[0] for part in summarize_chunk(q[None], K, V)],
            loop=Loop({"K": 0, "V": 0}),
        ),
        bug=Mistake(
            "m_star was updated before v_star had been rescaled, so that factor was always 1.",
            RESCALE + ADVANCE,
            ADVANCE + RESCALE,
            says="first breaks at block 2",
        ),
        hints=[
            "Which of the three values is wrong, and what happens to the maximum in that block?",
            "Both sums are multiplied by `np.exp(m_star - m_new)`. Does it have the same value both times?",
        ],
        mistakes=[
            Mistake("Making the sums agree by rescaling neither.", " * np.exp(m_star - m_new)", "", says="s_star"),
            Mistake("Avoiding the rescaling with a fixed shift.", "max(m_star, s.max())", "0.0", says="m_star"),
        ],
    ),
    Exercise(
        "chunked_attention",
        Numpy(
            inputs=arguments("Q K V block", block=32),
            lengths=LENGTHS,
            long=LONG,
            variants=[{"block": 2, **values} for values in ({}, {"d": 3}, *FLOAT64_EXTREMES, FAR_APART)],
            returns="O",
            expected=output,
            memory=Budget(lambda Q, K, **_: len(Q) * len(K) // 2, "half of the matrix of scores"),
        ),
        hints=[
            "A summary is safe softmax's first two passes, on `Q @ K.T`. u is the weights times V, with no division.",
            "Each chunk used its own shift. Multiply its w and u by exp(its m − the largest m of all chunks).",
            "Then sum both over the chunks, and divide once.",
        ],
        mistakes=[
            Mistake("Adding summaries that have different shifts.", "np.exp(m - m.max(axis=0))", "np.ones_like(m)"),
            Mistake("Undoing the shifts altogether.", "np.exp(m - m.max(axis=0))", "np.exp(m)", says="is nan"),
            Mistake(
                "One chunk for all keys.", "    summaries = [", "    chunk = len(K)\n    summaries = [", Finding.BUDGET
            ),
        ],
    ),
    Exercise(
        "query_by_query",
        Kernel(
            inputs=arguments("Q K V block"),
            lengths=LENGTHS,
            long=LONG,
            variants=[{"d": 4}, {"block": 4}, *FLOAT32_EXTREMES, FAR_APART],
            returns="O",
            expected=output,
            loop=Loop({"K": 0, "V": 0}),
            accesses=Budget(
                lambda Q, K, **_: 2 * Q.size + 2 * K.size * len(Q), "Q and O once, and K and V once a query"
            ),
            tile=lambda Q, block, **_: block * Q.shape[1],
        ),
        hints=[
            "`q[None, :] * k` is `[BLOCK, d]`. Summing along its rows gives the block's scores.",
            "A padded key is all zeros, so it scores 0, and exp(0) is not 0. Use `tl.where` to give it −inf.",
            "The rest is `streaming_attention`. Rescale both sums before you change `m_star`.",
        ],
        mistakes=[
            Mistake("Letting padded keys score 0.", 'tl.where(j < keys, s, -float("inf"))', "s", says="fills only 1"),
            Mistake("Rescaling only the sum of weights.", "v_star * rescale", "v_star", says="first breaks at block 2"),
            Mistake(
                "The block's own maximum.", "tl.maximum(m_star, tl.max(s, axis=0))", "tl.max(s, axis=0)", says="is nan"
            ),
        ],
    ),
]
