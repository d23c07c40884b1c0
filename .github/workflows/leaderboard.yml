# Verifies the entries, and builds the site. docs/entering.md explains it.
# An entry's code runs only in the job `rerun`, which has no secret, no cache and a token that can only read.
name: leaderboard

on:
  pull_request:
    paths: ["entries/**", ".github/workflows/leaderboard.yml"]
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: leaderboard-${{ github.ref }}
  cancel-in-progress: true

env:
  ORT_DISABLE_TELEMETRY: "1"
  PIP_DISABLE_PIP_VERSION_CHECK: "1"

jobs:
  entries:
    runs-on: ubuntu-latest
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: List the entries that a pull request touches, or else all of them
        id: list
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: echo "names=$(.ci/entries list "$BASE")" >>"$GITHUB_OUTPUT"

  rerun:
    needs: entries
    if: needs.entries.outputs.names != '[]'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        name: ${{ fromJSON(needs.entries.outputs.names) }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ".[text]"
      - name: Verify it, and run it again
        env:
          NAME: ${{ matrix.name }}
        run: .ci/entries verify "$NAME"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verdict-${{ matrix.name }}
          path: entries/${{ matrix.name }}.verdict.json

  site:
    needs: [entries, rerun]
    if: ${{ !cancelled() && needs.entries.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install . "mkdocs>=1.6,<2"
      - uses: actions/download-artifact@v4
        with:
          pattern: verdict-*
          merge-multiple: true
          path: entries
      - run: mkdocs build --strict
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    needs: site
    if: ${{ !cancelled() && needs.site.result == 'success' && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
