site_name: cl-bench
use_directory_urls: false
theme:
  name: material
  font: false  # which it would fetch from another host
  features: [content.code.copy, navigation.footer, navigation.indexes]
extra:
  generator: false
  polyfills: [iframe-worker.js]
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]
nav:
  - index.md
  - Tutorials: [tutorial-method.md, avalanche.md, tutorial-classifier.md]
  - commands.md
  - scenarios.md
  - own-data.md
  - serving.md
  - calibration.md
  - privacy.md
  - drift.md
  - discovery.md
  - plugins.md
  - sweeps.md
  - leaderboards.md
  - entering.md
  - open-set.md
  - Methods: [analytic.md, limix.md, openvae.md, additions.md, open-limix.md, baselines.md]
  - Results:
      - results.md
      - results-classes.md
      - results-domains.md
      - results-additions.md
      - results-unknowns.md
      - results-streams.md
      - results-discovery.md
      - results-service.md
      - results-speed.md
      - verified.md
  - Leaderboard: leaderboard.html
  - protocol.md
  - architecture.md
  - API: [api.md, api-core.md, api-data.md, api-networks.md, api-plugins.md]
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
plugins:
  - search:
      separator: '[\s\-.,:()\[\]`]+'
  - offline
hooks:
  - benchmarks/site_hook.py
