site_name: riata
site_dir: build/manual
strict: true
use_directory_urls: false # so that the pages open from disk
theme:
  name: readthedocs
exclude_docs: |
  draw_*.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: {warn_missing_types: false, warn_unknown_params: false} # some share a line
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - installation.md
  - gallery.md
  - Modelling:
      - frames.md
      - penalties.md
      - choosing-alpha.md
      - reporting.md
      - inference.md
      - losses.md
      - insurance.md
      - survival.md
      - ridge.md
      - other-forms.md
      - best-subset.md
      - stochastic.md
      - saving.md
  - Scaling up:
      - sparse-data.md
      - large-files.md
      - dask.md
      - operators.md
      - backend.md
  - Moving over:
      - from-scikit-learn.md
      - from-glmnet.md
  - Reference:
      - limits.md
      - benchmarks.md
      - api.md
      - algorithms.md
      - performance.md
      - source.md
      - testing.md
