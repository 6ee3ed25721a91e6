name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  # The same command as in .ci/run, but on the whole demo and without the extras of the tests.
  materialize:
    runs-on: ubuntu-latest
    env:
      # dagster.yaml there turns telemetry off.
      DAGSTER_HOME: ${{ github.workspace }}/.dagster
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -c constraints.txt .
      - run: mkdir .dagster && cp dagster.yaml .dagster/
      - run: dagster asset materialize -m aml_compact_pipeline.definitions --select '*' --partition demo
      - run: aml-compact verify demo
      - uses: actions/upload-artifact@v4
        with:
          name: demo-release
          path: data/releases/demo
