site_name: arrowtensor
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Getting started: index.md
  - Using it:
      - eager-and-lazy.md
      - memory.md
      - files.md
      - large-data.md
      - clusters.md
  - Coming from:
      - numpy-and-polars.md
      - tensorflow.md
  - Reference:
      - reference.md
      - performance.md
      - limits.md
      - architecture.md
      - changelog.md
theme:
  name: mkdocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_bases: false
            show_root_toc_entry: false
            show_root_full_path: false
            heading_level: 3
