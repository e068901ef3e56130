title: FlashAttention-3
nav:
  - index.md
  - derivation.md
  - kernel.md
  - shapes.md
  - options.md
  - backward.md
  - checking.md
  - speed.md
  - Properties and claims: claims.md
