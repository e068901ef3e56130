title: Exercises
nav:
  - index.md
  - numpy.md
  - vector-addition.md
  - strides.md
  - matmul.md
  - backpropagation.md
  - online-softmax.md
  - memory-efficient-attention.md
  - flash-forward.md
  - flash-backward.md
  - linear-attention.md
  - gated-delta-rule.md
  - grader.md
  - in-the-page.md
