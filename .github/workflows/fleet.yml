# Tests portbench and runs a quick study on each system, then merges the studies into one report.
name: fleet

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      gpu_runners:
        description: Labels of self-hosted GPU runners, separated by commas
        default: ""

permissions:
  contents: read

jobs:
  runners:
    runs-on: ubuntu-latest
    outputs:
      labels: ${{ steps.list.outputs.labels }}
    steps:
      - id: list
        env:
          LABELS: ubuntu-latest,macos-latest,windows-latest,${{ inputs.gpu_runners }}
        run: |
          labels=$(jq -cn 'env.LABELS | split(",") | map(gsub("^\\s+|\\s+$"; "")) - [""] | unique')
          echo "labels=$labels" >> "$GITHUB_OUTPUT"

  study:
    needs: runners
    strategy:
      fail-fast: false
      matrix:
        runner: ${{ fromJSON(needs.runners.outputs.labels) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - id: install
        run: python -m pip install --constraint constraints.txt --editable ".[dev,dawn]"
      - run: python -m pytest --numprocesses 2
      # A wrong answer fails this step, and is just what the report should show.
      - if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: python -m portbench study --quick --out study.jsonl
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: study-${{ strategy.job-index }}
          path: study.jsonl
          overwrite: true

  report:
    needs: study
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install --constraint constraints.txt .
      - uses: actions/download-artifact@v4
        with:
          pattern: study-*
          path: fleet
      - run: portbench report fleet --out fleet/report
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: fleet
          overwrite: true
