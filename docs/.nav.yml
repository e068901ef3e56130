append_unmatched: true # here and in every folder, new pages join the navigation by themselves
nav:
  - Home: index.md
  - foundations
  - papers
  - { glob: exercises/, ignore_no_matches: true }
  - Look up:
      - foundations/glossary.md
      - foundations/notation.md
      - foundations/reading.md
  - Evidence:
      - trust.md
      - graph.md
      - errata.md
      - "*.md"
  - "*/"
