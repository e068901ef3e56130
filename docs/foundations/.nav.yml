title: Foundations
nav: # in the order of reading. The other pages of this folder are placed by docs/.nav.yml.
  - index.md
  - arrays.md
  - products.md
  - attention.md
  - training.md
  - numpy.md
  - floats.md
  - memory.md
  - vector-addition.md
  - stack.md
  - strides.md
  - matmul.md
  - backpropagation.md
