# Gate against the history of main, which a speedgate service keeps. Save it in .github/workflows,
# set the variables SPEEDGATE_SOURCE and SPEEDGATE_SERVER and the secret SPEEDGATE_TOKEN, and keep
# the one of the last two steps that fits your project.
name: speedgate history
on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      SPEEDGATE_SERVER: ${{ vars.SPEEDGATE_SERVER }}
      SPEEDGATE_TOKEN: ${{ secrets.SPEEDGATE_TOKEN }}
      GITHUB_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The history tells which runs of main are ancestors.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install speedgate without torch or a compiler
        env:
          SPEEDGATE_SOURCE: ${{ vars.SPEEDGATE_SOURCE }}
        run: |
          pip install --no-deps -C wheel.cmake=false "$SPEEDGATE_SOURCE"
          pip install alembic chardet httpx pydantic-settings python-dateutil rich scipy tenacity typer
      # Install your project's own dependencies here.
      - name: Gate another tool's results, and run it again if a case is a suspect
        env:
          BENCH: pytest --benchmark-only --benchmark-json output.json
        run: |
          sh -c "$BENCH"
          speedgate gate output.json --comment --rerun "$BENCH"
      - name: Measure the configured suites, gate them, and measure any suspects again
        run: |
          speedgate run --json > run.json
          speedgate gate "$(jq .id run.json)" --comment --confirm
