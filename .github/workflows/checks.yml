name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  oldest:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: astral-sh/setup-uv@v6
      - run: uv venv --python 3.11
      - run: uv pip install --resolution lowest-direct --group test .
      # The manual prints imputations, and older scikit-learn draws others.
      - run: .venv/bin/pytest -q -n auto -k "not (test_docs and imputation)"
