"""The gated delta rule beside flash-linear-attention's."""

from statistics import geometric_mean

from paper2kernel.bench.conditions import condition
from paper2kernel.bench.records import Record


@condition("gated_delta_rule.speed", above=1)
def mean_speed_against_fla_core(record: Record) -> float:
    """The mean speed relative to fla-core's, forward or for both passes, whichever is less."""
    timed = [row for row in record.rows if row.shape["table"] == "time"]
    return min(
        geometric_mean(row.ratio("ours", "fla-core") for row in timed if row.shape["pass"] == which)
        for which in ("forward", "both")
    )


@condition("gated_delta_rule.memory", above=1)
def memory_against_fla_core(record: Record) -> float:
    """The least ratio of fla-core's peak of memory to ours."""
    return min(row.ratio("ours", "fla-core") for row in record.rows if row.shape["table"] == "memory")
