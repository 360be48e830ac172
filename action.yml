name: speedgate
description: Measure a change beside its base, and fail the job if it is really slower.
branding:
  icon: activity
  color: green

inputs:
  arguments:
    description: What to pass to speedgate. Quotes work as in a shell, but nothing is expanded.
    default: compare --comment
  working-directory:
    description: The folder to run it in.
    default: .
  token:
    description: The token for the comment on the pull request.
    default: ${{ github.token }}
  fail-if-inconclusive:
    description: Set it to true to fail the job when nothing could be compared, instead of warning.
    default: "false"

runs:
  using: composite
  steps:
    # speedgate gets a Python and an environment of its own, so the project's stay as they are.
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install speedgate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ ! -x "$RUNNER_TEMP/speedgate/bin/speedgate" ]; then
          "$PYTHON" -m venv "$RUNNER_TEMP/speedgate"
          "$RUNNER_TEMP/speedgate/bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH/service"
        fi
    - name: Run speedgate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        FAIL_IF_INCONCLUSIVE: ${{ inputs.fail-if-inconclusive }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        export SPEEDGATE_PYTHON="${SPEEDGATE_PYTHON:-$(command -v python || true)}"
        lines=$(xargs printf '%s\n' <<<"$ARGUMENTS")
        mapfile -t words <<<"$lines"
        code=0
        "$RUNNER_TEMP/speedgate/bin/speedgate" "${words[@]}" || code=$?
        if [ "$code" = 4 ] && [ "$FAIL_IF_INCONCLUSIVE" != true ]; then
          echo "::warning::speedgate was inconclusive. The job summary says why."
          code=0
        fi
        exit "$code"
