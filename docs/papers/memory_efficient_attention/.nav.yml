title: Memory-efficient attention
nav: [index.md, chunks.md, kernel.md, backward.md, options.md, { Properties and claims: claims.md }]
