"""Finds one race that Triton's own pipeliner can put into a correct kernel on Hopper.

A product on the tensor cores may still be reading its factors from shared memory while the loop goes on and fetches
later tiles. So a factor needs one more buffer than there are tiles fetched ahead. Triton leaves that spare buffer out
when the tile is also used outside the product, as in a sum (github.com/triton-lang/triton/issues/6691).
"""

import re
from dataclasses import dataclass

_OPERATION = re.compile(r"^( *)(?:(%[\w.]+)(?::\d+)? = )?(?:ttg|ttng)\.(\w+)(.*)$", re.MULTILINE)


@dataclass(eq=False)
class _Ring:
    """The buffers that one load of a pipelined loop fills in turn."""

    buffers: int
    indent: int  # the loop's body is indented further
    ahead: int = 0  # tiles fetched before the loop


def early_refills(ttgir: str) -> int:
    """How many loads of this TritonGPU IR may overwrite a factor of a product that is still running."""
    rings: dict[str, _Ring | None] = {}  # by the name of the ring or of any view of it
    running: list[list[_Ring | None]] = []  # the factors of each product that nothing has waited for
    found = 0
    for indent, result, name, rest in _OPERATION.findall(ttgir):
        operands = [rings.get(value) for value in re.findall(r"%[\w.]+", rest)]
        rings[result] = None  # names come again in other loops
        if name == "local_alloc" and (buffers := re.match(r" : \(\) -> !ttg.memdesc<(\d+)x", rest)):
            rings[result] = _Ring(int(buffers[1]), len(indent))
        elif name.startswith("memdesc_"):
            rings[result] = operands[0]
        elif name == "warp_group_dot" and "isAsync = true" in rest:
            running.append(operands[:2])
        elif name == "warp_group_dot_wait" and (left := re.search(r"pendings = (\d+)", rest)):
            running = running[-int(left[1]) :] if int(left[1]) else []
        elif name == "async_copy_global_to_local" and (ring := operands[1]):
            if len(indent) == ring.indent:
                ring.ahead += 1
            elif ring.ahead >= ring.buffers:
                found += any(ring in factors for factors in running)
    return found
