site_name: distreg
site_description: Bayesian distributional regression in Python, written as in brms
strict: true
use_directory_urls: false  # So that the built site opens from a folder.

theme:
  name: readthedocs
  highlightjs: false  # It would come from the network.
  navigation_depth: 3
extra_css: [manual.css]

nav:
  - index.md
  - Case studies:
      - rotation.md
      - picture-naming.md
  - Models:
      - formulas.md
      - data.md
      - families.md
      - additions.md
      - priors.md
      - smooths.md
      - trees.md
      - irt.md
      - custom-family.md
  - Fits:
      - fits.md
      - convergence.md
      - checking.md
      - effects.md
      - comparing.md
      - simulation.md
      - saving.md
      - interop.md
  - Reference:
      - coming-from.md
      - performance.md
      - limits.md
      - api.md
      - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

hooks: [scripts/manual.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            heading_level: 3
            line_length: 90
            members: false
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
