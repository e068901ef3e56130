title: FlashAttention
nav:
  - index.md
  - derivation.md
  - minimal.md
  - traffic.md
  - backward.md
  - kernel.md
  - portable.md
  - masks.md
  - variants.md
  - Properties and claims: claims.md
