"""The learning path. Answers and progress go by an exercise's name, so a name is never changed or reused."""

from paper2kernel.exercise.catalogue import Chapter

from .chapters import (
    arrays,
    backpropagation,
    flash_backward,
    flash_forward,
    gated_delta_rule,
    linear_attention,
    matmul,
    memory_efficient_attention,
    online_softmax,
    strides,
    vector_addition,
)

CHAPTERS = {
    "numpy": Chapter("Thinking in numpy", "foundations/numpy.md", arrays.EXERCISES),
    "vector-addition": Chapter("Vector addition", "foundations/vector-addition.md", vector_addition.EXERCISES),
    "strides": Chapter("Shapes and strides", "foundations/strides.md", strides.EXERCISES),
    "matmul": Chapter("Block matrix multiplication", "foundations/matmul.md", matmul.EXERCISES),
    "backpropagation": Chapter("Backpropagation", "foundations/backpropagation.md", backpropagation.EXERCISES),
    "online-softmax": Chapter("Online softmax", "papers/online_softmax/index.md", online_softmax.EXERCISES),
    "memory-efficient-attention": Chapter(
        "Memory-efficient attention", "papers/memory_efficient_attention/index.md", memory_efficient_attention.EXERCISES
    ),
    "flash-forward": Chapter("FlashAttention, forward", "papers/flash_attention/index.md", flash_forward.EXERCISES),
    "flash-backward": Chapter(
        "FlashAttention, backward", "papers/flash_attention/backward.md", flash_backward.EXERCISES
    ),
    "linear-attention": Chapter("Linear attention", "papers/linear_attention/index.md", linear_attention.EXERCISES),
    "gated-delta-rule": Chapter("The gated delta rule", "papers/gated_delta_rule/index.md", gated_delta_rule.EXERCISES),
}
