site_name: Rulesplit
site_dir: outputs/site
strict: true
use_directory_urls: false  # so that the pages open from a folder
exclude_docs: example/

theme:
  name: material
  font: false  # a page loads nothing from elsewhere
  features: [navigation.sections, content.code.copy]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            members_order: source
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}

nav:
  - Home: index.md
  - For researchers:
      - reproduce.md
      - own.md
      - data.md
      - pretrained.md
      - sweeps.md
      - gpu.md
      - wandb.md
      - Reference:
          - method.md
          - peers.md
          - dsprites.md
          - configuration.md
          - runs.md
  - For practitioners:
      - walkthrough.md
      - tables.md
      - items.md
      - gate.md
      - explanations.md
      - Reference:
          - search.md
          - files.md
          - estimator.md
  - results.md
  - api.md
