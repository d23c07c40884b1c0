site_name: cl-bench
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - commands.md
  - scenarios.md
  - own-data.md
  - serving.md
  - discovery.md
  - plugins.md
  - sweeps.md
  - leaderboards.md
  - open-set.md
  - Methods: [limix.md, openvae.md, baselines.md]
  - Results:
      - results.md
      - results-classes.md
      - results-domains.md
      - results-openvae.md
      - results-unknowns.md
      - results-discovery.md
      - results-service.md
      - results-speed.md
      - verified.md
  - Leaderboard: leaderboard.html
  - protocol.md
  - architecture.md
  - api.md
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            filters: ["!^_"]
hooks:
  - benchmarks/site_hook.py
