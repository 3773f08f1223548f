name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: ${{ matrix.command }} (${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.13", command: .ci/run}
          - {python: "3.11", command: .ci/lowest}
          - {python: "3.11", command: .ci/sanitize}
          - {python: "3.12", command: .ci/package wheel && .ci/lowest dist/*.whl}
          - {python: "3.13", command: .ci/package sdist git}
          - {python: "3.14t", command: .ci/free-threaded}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}

  platforms:
    name: ${{ matrix.os }} (${{ matrix.python }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.14", cc: gcc}
          - {os: ubuntu-24.04-arm, python: "3.12", cc: gcc}
          - {os: macos-latest, python: "3.13", cc: clang}
          - {os: windows-latest, python: "3.13", cc: clang-cl}
    env:
      CC: ${{ matrix.cc }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # --vsenv finds Visual Studio's libraries for clang-cl, and does nothing elsewhere.
      - run: python -m pip install ".[test]" -Csetup-args=--vsenv
      - run: python docs/examples/quickstart.py
      - run: python -m pytest
