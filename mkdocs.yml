site_name: covey
strict: true
use_directory_urls: false  # so that the built site also opens from a disk
exclude_docs: /build/
hooks: [docs/build/hooks.py]
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # which would be fetched from elsewhere

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options: {show_root_heading: true, show_source: false, heading_level: 2, show_bases: false}

markdown_extensions: [attr_list, mkdocs-click, pymdownx.superfences, tables, toc]

nav:
  - index.md
  - Guides:
      - getting-started.md
      - environments.md
      - defaults.md
      - several-agents.md
      - demonstrations.md
      - goals.md
      - validation.md
      - curricula.md
      - tracking.md
      - choosing.md
      - not-learning.md
      - results.md
      - sweeps.md
      - recovery.md
      - cluster.md
      - plug-ins.md
      - moving-over.md
  - Methods:
      - how-a3c-works.md
      - actor-critic.md
      - value-methods.md
      - policy-search.md
      - temporal-abstraction.md
  - Measurements:
      - performance.md
      - learning.md
  - Reference:
      - usage.md
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - reference/old-flags.md
      - run-folder.md
      - metrics.md
      - glossary.md
      - atari.md
      - CHANGELOG.md
  - Development:
      - architecture.md
      - contributing.md
