title: FlashAttention
nav: [index.md, derivation.md, traffic.md, kernel.md, masks.md, backward.md, variants.md, { Properties and claims: claims.md }]
