name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.check }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        include:
          - { check: lint, python: "3.11" }
          - { check: tests, python: "3.11" }
          - { check: lowest, python: "3.11" }
          - { check: platforms, python: "3.11" }
          - { check: newest, python: "3.14" }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run ${{ matrix.check }}
