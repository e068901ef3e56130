title: Papers
nav:
  - index.md
  - online_softmax
  - memory_efficient_attention
  - flash_attention
  - flash_decoding
  - { glob: ring_attention/, ignore_no_matches: true }
  - flash_attention_3
  - linear_attention
  - gated_delta_rule
