# Comments on pull requests from forks, whose own jobs have no secrets and a read-only token.
# It follows a workflow called "benchmarks", which runs on `pull_request` and uploads output.json
# as the artifact "results". Set the variable SPEEDGATE_SERVER and the secret SPEEDGATE_TOKEN.
name: speedgate for forks
on:
  workflow_run:
    workflows: [benchmarks]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write

jobs:
  gate:
    if: github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7 # The default branch, for its policy. Never check out the fork.
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # Outside the checkout, so that the artifact cannot replace any of its files.
      - run: gh run download "$RUN" --name results --dir "$RUNNER_TEMP/results"
        env:
          GH_TOKEN: ${{ github.token }}
          RUN: ${{ github.event.workflow_run.id }}
      - uses: OWNER/speedgate@main
        env:
          SPEEDGATE_SERVER: ${{ vars.SPEEDGATE_SERVER }}
          SPEEDGATE_TOKEN: ${{ secrets.SPEEDGATE_TOKEN }}
        with:
          arguments: gate ${{ runner.temp }}/results/output.json --comment
