"""The configuration and the workflows that `speedgate init` writes."""

import json
import re
import shlex

from speedgate.model import DEFAULT_BRANCH
from speedgate.scaffold.survey import Survey

SOURCE_VARIABLE = '"$SPEEDGATE_SOURCE#subdirectory=service"'
ON_GITHUB = re.compile(r"git\+\w+://(?:git@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?(?:@(\S+))?")

GITHUB = """\
# Measures each pull request beside its base, and each push to the base branch beside the commit
# before it.
name: speedgate
on:
  pull_request:
  push:
    branches: [{branch}]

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
          python-version: "{python}"
"""
GITHUB_INSTALL = """\
      - name: Install what the benchmarks need
        run: |
          pip install --upgrade pip
          {install}
"""
GITHUB_WITHOUT_ACTION = """\
      - name: Install speedgate
        env:
          SPEEDGATE_SOURCE: {source}
        run: pip install "$SPEEDGATE_SOURCE#subdirectory=service"
      - name: Compare with the base
        env:
          GITHUB_TOKEN: ${{{{ github.token }}}}
        run: |
          code=0
          speedgate compare --comment || code=$?
          [ "$code" = 4 ] || exit "$code"
          echo "::warning::speedgate was inconclusive. The job summary says why."
"""
GITLAB = """\
# Measures each merge request beside its base, and each push to the default branch beside the
# commit before it.
speedgate:
  image: python:{python}{toolchain}
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == {branch}
  variables:
    GIT_DEPTH: "0" # The base must be there too.
  script:
{script}
    - speedgate compare --junit speedgate.xml --markdown speedgate.md
  allow_failure:
    exit_codes: 4 # Inconclusive, as when every benchmark is new: a warning.
  artifacts:
    when: always
    paths: [speedgate.md]
    reports:
      junit: speedgate.xml
"""


def configuration(found: Survey) -> str:
    lines = ["# What `speedgate compare` measures, and the least slowdown that fails it."]
    if found.suites:
        lines.append(f"suites = {_quoted(found.suites)}")
    lines.append('threshold = "5%"')
    if found.base_branch != DEFAULT_BRANCH:
        lines.append(f"base_branch = {_quoted(found.base_branch)}")
    if found.paths:
        lines += ["", "# The folders to import each revision's code from."]
        lines.append(f"paths = {_quoted(found.paths)}")
    if found.build:
        lines += ["", "# Runs once in a copy of each revision.", f"build = '{found.build}'"]
    for each in found.harnesses:
        lines += ["", "[[harnesses]]", f"name = {_quoted(each.name)}", f"run = {_quoted(each.run)}"]
    return "\n".join(lines) + "\n"


def github(found: Survey, source: str | None) -> str:
    """`source` is speedgate's repository as pip names it. Only one on GitHub can be an action."""
    branch = re.sub(r"[+!]", r"\\\g<0>", found.base_branch)  # The filter is a pattern.
    text = GITHUB.format(branch=_quoted(branch), python=found.python)
    if found.install:
        text += GITHUB_INSTALL.format(install=pip_install(found))
    if action := ON_GITHUB.fullmatch(source or ""):
        return f"{text}      - uses: {action[1]}@{action[2] or DEFAULT_BRANCH}\n"
    value = _quoted(source) if source else "${{ vars.SPEEDGATE_SOURCE }}"
    return text + GITHUB_WITHOUT_ACTION.format(source=value)


def gitlab(found: Survey, source: str | None) -> str:
    ours = shlex.quote(f"{source}#subdirectory=service")
    commands = ["pip install --upgrade pip", pip_install(found)] if found.install else []
    commands.append(f"pip install {ours if source else SOURCE_VARIABLE}")
    tools = " and ".join(each.name for each in found.harnesses)
    return GITLAB.format(
        branch=_quoted(found.base_branch) if found.base_is_configured else "$CI_DEFAULT_BRANCH",
        python=found.python,
        toolchain=tools and f" # Choose an image that has {tools} too.",
        script="\n".join(f"    - {each}" for each in commands),
    )


def pip_install(found: Survey) -> str:
    return shlex.join(["pip", "install", *found.install])


def _quoted(value: object) -> str:
    """JSON's strings and lists are also TOML's and YAML's."""
    return json.dumps(value, ensure_ascii=False)
