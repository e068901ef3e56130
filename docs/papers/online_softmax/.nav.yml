title: Online softmax
nav: [index.md, derivation.md, merge.md, kernel.md, backward.md, faster.md, topk.md, { Properties and claims: claims.md }]
