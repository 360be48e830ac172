# Runs another tool's benchmarks, and judges them against the history of main, which a speedgate
# service keeps. Set the variable SPEEDGATE_SERVER and the secret SPEEDGATE_TOKEN.
name: speedgate history
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The history tells which runs of main are ancestors.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install -e . pytest-benchmark
      - run: pytest --benchmark-only --benchmark-json output.json
      - uses: OWNER/speedgate@main
        env:
          SPEEDGATE_SERVER: ${{ vars.SPEEDGATE_SERVER }}
          SPEEDGATE_TOKEN: ${{ secrets.SPEEDGATE_TOKEN }}
        with:
          arguments: >-
            gate output.json --comment
            --rerun 'pytest --benchmark-only --benchmark-json output.json'
