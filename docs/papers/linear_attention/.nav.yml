title: Linear attention
nav: [index.md, chunks.md, kernel.md, backward.md, { Claims: claims.md }]
