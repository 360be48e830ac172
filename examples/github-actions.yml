# Measures each pull request beside its base, and each push to the base branch beside the commit
# before it.
name: speedgate
on:
  pull_request:
  push:
    branches: ["main"]

permissions:
  contents: read
  pull-requests: write # For the comment. Without it, as on forks, the job summary has the report.

jobs:
  speedgate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The base must be there too.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install what the benchmarks need
        run: |
          pip install --upgrade pip
          pip install -e '.[test]' pytest
      - uses: OWNER/speedgate@main
