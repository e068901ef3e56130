title: The gated delta rule
nav: [index.md, chunks.md, kernel.md, backward.md, { Claims: claims.md }]
