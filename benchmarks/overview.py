"""The table that opens the benchmarks page: each kind of call, and our speed over its fastest peer."""

from statistics import geometric_mean

from paper2kernel.bench import records

from .tables import fastest_peer, markdown

_FORWARD, _BACKWARD = {"pass": "forward"}, {"pass": "backward"}
Kind = tuple[str, str, str, dict[str, str]]  # its name, the section that shows it, its suite, its shapes

KINDS: list[Kind] = [
    ("Models' calls, forward", "#attention-as-models-call-it", "attention_models", _FORWARD),
    ("Models' calls, backward", "#attention-as-models-call-it", "attention_models", _BACKWARD),
    ("Training a Llama on packed texts", "#a-whole-model", "llama", {"job": "training, packed"}),
    ("Training it on padded texts", "#a-whole-model", "llama", {"job": "training, padded"}),
    ("Softmax and top-5", "#the-five-largest-probabilities", "softmax", {"function": "top-k"}),
    ("Softmax", "#softmax", "softmax", {"function": "softmax"}),
    ("Plain attention in bf16, forward", "#forward", "attention", _FORWARD),
    ("Plain attention in bf16, backward", "#backward", "attention", _BACKWARD),
    ("The same in fp16, forward", "papers/flash_attention_3/speed.md#the-ladder", "hopper_ladder", {"dtype": "fp16"}),
    ("Decoding from a long cache", "#decoding", "decoding", {}),
    ("Generating with a small Llama", "#a-whole-model", "llama", {"job": "generate"}),
    ("A bias, or a mask with no empty tile", "#with-a-mask", "attention_options", {}),
    ("Scores that climb by hundreds", "papers/flash_attention_3/speed.md#when-the-guard-fails", "hopper_hard_inputs",
        {"scores": "climbing everywhere"}),
    ("One token, short cache", "#one-token-against-a-short-cache", "attention_models", {"pass": "eager"}),
]  # fmt: skip


def table() -> str:
    """A line for each kind: the geometric mean of its ratios, and the least."""
    newest, lines = records.newest(), []
    for name, section, suite, shape in KINDS:
        rows = newest[suite].where(**shape) if suite in newest else []
        ratios = [row.ratio("ours", fastest_peer(row)) for row in rows]
        figures = [f"{geometric_mean(ratios):.2f}×", f"{min(ratios):.2f}×"] if ratios else ["not run", ""]
        lines.append([f"[{name}]({section})", *figures])
    return markdown(["Our speed over the fastest peer", "Mean", "Worst"], lines)
