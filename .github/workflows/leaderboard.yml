# Verifies the entries, and builds the site. docs/entering.md explains it.
# An entry's code runs only in the job `rerun`, which has no secret, no cache and a token that can only read.
# That code could upload artifacts of any name, so no later job reads one that it could have made.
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
        run: |
          names=$(.ci/entries list "$BASE")
          echo "names=$names" >>"$GITHUB_OUTPUT"

  rerun:
    name: rerun ${{ matrix.name }}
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
        id: verify
        env:
          NAME: ${{ matrix.name }}
        run: .ci/entries verify "$NAME"
      - name: Reproduced
        if: steps.verify.outputs.status == 'reproduced'
        run: "true"

  site:
    needs: [entries, rerun]
    if: ${{ !cancelled() && needs.entries.result == 'success' }}
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: read
    outputs:
      artifact: ${{ steps.artifact.outputs.name }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install . "mkdocs>=1.6,<2" "mkdocs-material>=9.5"
      - name: Write each entry's verdict from how its own job has ended
        env:
          GH_TOKEN: ${{ github.token }}
          NAMES: ${{ needs.entries.outputs.names }}
        run: |
          gh api --paginate "repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/jobs" --jq '.jobs[]' >"$RUNNER_TEMP/jobs"
          .ci/entries verdicts "$NAMES" "$RUNNER_TEMP/jobs"
      - run: mkdocs build --strict
      - name: Choose a name for the site that no entry could have taken
        id: artifact
        run: |
          name=site-$(openssl rand -hex 16)
          echo "name=$name" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v3
        with:
          name: ${{ steps.artifact.outputs.name }}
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
        with:
          artifact_name: ${{ needs.site.outputs.artifact }}
