# Builds with `mkdocs build --strict` and with `zensical build`. docs/reference/directives.md explains the directives.
site_name: paper2kernel
site_description: From a paper's equations to a fast GPU kernel, with every link checked.
site_url: !ENV [SITE_URL, ""] # where it is published; the 404 page finds its styles and links by this
use_directory_urls: false # so that the built folder opens without a server

theme:
  name: material
  variant: classic # Zensical's name for this look
  custom_dir: !!python/name:paper2kernel.site.maths.FONT_FOLDER # copies STIX Two Math into the site
  font: false
  favicon: assets/logo.svg
  logo: assets/logo.svg
  features:
    - navigation.footer
    - navigation.indexes
    - navigation.prune # or every page would list all the others
    - navigation.tabs
    - search.highlight
    - toc.integrate
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

extra:
  generator: false
  run: !!python/name:paper2kernel.site.page.RUN # differs each time, so that Zensical reuses no page
  polyfills: [assets/iframe-worker.js]
extra_css: [assets/site.css, assets/glossary.css]
extra_javascript: [assets/compare.js, assets/scrolling.js, assets/glossary.js]

hooks:
  - !!python/name:paper2kernel.site.in_page.HOOK # runs exercises and theorems in the page

plugins:
  - search:
      separator: '[\s\-,:;=*/+()\[\]]+|\.(?!\d)' # so that tl.cdiv(N, 4) holds the word cdiv
  - offline
  - awesome-nav
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - footnotes
  - md_in_html
  - tables
  - toc: { permalink: true, toc_depth: 2 }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
  - paper2kernel.site.extension

validation:
  anchors: warn

watch: [papers, derivations, impl, ops, oracles, tests, benchmarks, foundations, exercises, planted]
