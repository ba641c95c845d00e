name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  readme:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
        include:
          - os: macos-15-intel
            python: "3.13"
    env:
      PYTEST_ADDOPTS: -n auto --dist loadfile
      # Otherwise scripts/run prefers a runner's own python3.14 to the matrix's version.
      PYTHON: python
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os != 'Windows'
        run: scripts/run pytest
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          pip install ".[dev]"
          pytest

  oldest:
    name: The oldest dependencies
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: scripts/check_versions oldest python .venv-oldest -n auto --dist loadfile
