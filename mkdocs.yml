site_name: dowhy_balancing
site_description: Balancing weights for DoWhy and EconML
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, CHANGELOG.md, dowhy_balancing, examples]

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the network. Pygments colours the code at build time.
  navigation_depth: 3
extra_css: [pygments.css, style.css]

nav:
  - Home: index.md
  - Getting started:
      - dowhy.md
      - econml.md
      - methods.md
      - data.md
  - Questions:
      - estimands.md
      - outcomes.md
      - designs.md
      - surveys.md
  - Checking and reporting:
      - diagnostics.md
      - inference.md
      - reporting.md
  - Many columns or rows:
      - scores.md
      - large-data.md
  - Reference:
      - api.md
      - options.md
      - benchmarks.md
      - architecture.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: "#"
      # GitHub's anchors, so that one link serves the repository and the site.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
