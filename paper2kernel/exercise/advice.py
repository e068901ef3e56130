"""What to do about the errors that beginners meet first. Triton's own words for them assume that one knows Triton."""

import re
from typing import NamedTuple


class _Advice(NamedTuple):
    error: str  # a pattern in the error's message
    code: str  # a pattern in the learner's line that raised it
    text: str


_MISLEADING = "Did you forget to add @triton.jit"  # Triton says this whenever a tensor stands where it wants a constant
NEEDS_CONSTANT = "it has a tensor where Triton needs a constant"
_INDEXING = r"\w\[(?!(?::|None|, ?)+\])"  # but not x[:, None]
_POINTERS = "A tensor arrives in a kernel as a pointer: the address of its first element."

_IN_A_KERNEL = [
    _Advice(
        "__setitem__ is not",
        "",
        "A kernel cannot assign to an index. It writes with `tl.store(Z + i, values, mask=...)`.",
    ),
    _Advice(
        f"{_MISLEADING}|{NEEDS_CONSTANT}|unsupported tensor index",
        _INDEXING,
        f"A kernel cannot pick elements with `[...]`. {_POINTERS} Add offsets to it, and load: "
        "`tl.load(X + i, mask=...)`. On a loaded block, brackets only add axes, as in `x[:, None]`.",
    ),
    _Advice(
        f"{_MISLEADING}|{NEEDS_CONSTANT}",
        r"tl\.(max|min)\(",
        "`tl.max(x, axis=0)` reduces one block to its largest element. The larger of two values is `tl.maximum(a, b)`.",
    ),
    _Advice("invalid operands of type.*pointer", "", f"{_POINTERS} Get the numbers with `tl.load` before you compute."),
    _Advice(
        "cannot be block type if pointer argument is not a block",
        "",
        "This is one address, and a block needs one for each element. Add the offsets to the pointer: `X + i`.",
    ),
    _Advice(
        "Unsupported ptr type",
        "",
        "The first argument of `tl.load` and `tl.store` is the addresses, such as `X + i`. "
        "A number that the launcher passes is not in memory, and needs no load.",
    ),
    _Advice(
        "has no len|index out of range",
        r"len\(|\.shape\[",
        f"{_POINTERS} It has no length or shape. The launcher passes the sizes as arguments: use those.",
    ),
    _Advice(
        "Boolean value of Tensor",
        "",
        "An `if` decides for the whole block at once. To choose element by element, use `mask=` or `tl.where`.",
    ),
    _Advice(
        "multiple comparison", "", "Put each comparison in parentheses, and join them with `&`: `(a < b) & (c < d)`."
    ),
    _Advice(
        "arange.*(constexpr|'end'|power of 2)",
        "",
        "`tl.arange(0, BLOCK)` needs two constants, a power of two apart. An argument is one if it is marked "
        "`: tl.constexpr`. Add what varies afterwards: `start + tl.arange(0, BLOCK)`.",
    ),
    _Advice("'range' object", "", "`range` is only for a `for` loop. A block of indices is `tl.arange(0, BLOCK)`."),
    _Advice(
        "program_id.*'axis'|'function'", r"program_id\b(?!\(\d)", "Write `tl.program_id(0)`, with the grid's axis."
    ),
    _Advice(
        "Loop-carried variable",
        "",
        "A variable must keep its type and shape from one pass to the next. Start a float at `0.0`, not `0`. "
        "Reduce a block with `tl.sum` or `tl.max` before it joins a single number.",
    ),
    _Advice(
        "Unsupported function referenced|must be real number|(sum|abs|exp|log) is not defined|at least 2 values",
        "",
        "A kernel computes with Triton's own functions, such as `tl.exp`, `tl.sum` and `tl.max`. "
        "Those of numpy, PyTorch and `math` cannot take its blocks, nor can Python's `sum` and `max` reduce one.",
    ),
    _Advice("is not string", r"print\(", 'In a kernel, print a label first: `tl.device_print("x", x)`.'),
    _Advice("MatMult", "", "Triton has no `a @ b`: write tl.dot(a, b)."),
    _Advice("__pow__", "", "Triton has no `x ** 2`: write x * x."),
    _Advice("no attribute 'inf'", "", 'Infinity is `float("inf")`.'),
    _Advice(
        "'(constexpr|int)' object has no attribute",
        "",
        "Note that Triton turns an integer argument that is 1 into a constant, and a length can be 1.",
    ),
    _Advice(
        "out of bounds",
        r"tl\.(load|store)\((?!.*mask)[^,]*(,[^,]*)?\)$",
        "A block can hang over the end of a tensor. `mask=` says which of its elements exist.",
    ),
]

_IN_PYTHON = [
    _Advice(
        r"a grid is.* got .*\d\.\d",
        "",
        "There is no part of a program, and `/` gives a float. `triton.cdiv(n, block)` divides and rounds up.",
    ),
    _Advice(
        "'function' object is not subscriptable", r"\w\[.*\]\(", "Only a function under `@triton.jit` takes a grid."
    ),
    _Advice(
        "outside of the scope of a kernel|outside of JIT functions",
        r"\btl\.",
        "The functions of `tl` work only inside a kernel. In the launcher, `tl.cdiv` is `triton.cdiv`.",
    ),
    _Advice("outside of the scope of a kernel", "", "A kernel is launched with a grid: `kernel[(programs,)](...)`."),
    _Advice(
        "",
        r"\bcuda\b|is_cuda",
        "The grader runs your kernel on the CPU. Leave CUDA out, and allocate with `device=x.device`.",
    ),
    _Advice(
        "keyword argument '(dim|keepdim)'", "", "That is PyTorch's word. Here it is `axis=`, and in numpy `keepdims=`."
    ),
    _Advice("bitwise_xor", r"\^", "In Python, a power is `x ** 2`. `^` is the exclusive or."),
]


def on(headline: str) -> str:
    """Advice on an error, if we have any. `headline` holds its message, and ends with the line that raised it."""
    message, *lines = re.split(r"\n  (?:at )?\S+\.py:\d+: ", headline)
    code = lines[-1].partition("\n")[0] if lines else ""
    fitting = (a.text for a in _IN_A_KERNEL + _IN_PYTHON if re.search(a.error, message) and re.search(a.code, code))
    return next(fitting, "")


def without_misleading(headline: str) -> str:
    """A compile error, less a question of Triton's that points the wrong way."""
    return re.sub(f"{_MISLEADING}.*", NEEDS_CONSTANT, headline)
