# Save as .github/workflows/speedgate.yml, and set the repository variable SPEEDGATE_SOURCE to
# where you keep speedgate, such as git+https://example.com/speedgate.git
name: speedgate
on: pull_request

permissions:
  contents: read
  pull-requests: write # For the comment. Without it, as on forks, the job summary has the report.

jobs:
  compare:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The merge base must be there.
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
      - name: Compare the pull request with its base
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: speedgate compare --comment --json-file speedgate.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: speedgate
          path: speedgate.json
