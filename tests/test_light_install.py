"""The documented install for CI jobs, in an environment that has only the packages it lists."""

import re
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import LIBRARY, WORK_SUITE

ROOT = Path(__file__).parent.parent
OURS, OTHERS = re.findall(r"^pip install (.*)", (ROOT / "docs/ci.md").read_text(), re.M)


def link_with_dependencies(name, site):
    """Stands in for downloading it."""
    distribution = metadata.distribution(name)
    for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
        if not (site / top).exists():
            (site / top).symlink_to(distribution.locate_file(top))
    for need in map(Requirement, distribution.requires or []):
        if need.marker is None or need.marker.evaluate({"extra": ""}):
            link_with_dependencies(need.name, site)


@pytest.mark.parametrize("workflow", ["github-actions.yml", "gitlab-ci.yml"])
def test_the_workflows_install_as_documented(workflow):
    text = (ROOT / "examples" / workflow).read_text()
    assert re.findall(r"pip install (.*)", text) == [OURS, OTHERS]


def test_it_compares_and_gates_without_torch_or_a_compiler(sandbox):
    light = sandbox.root / "light"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", light], check=True)
    (site,) = light.glob("lib/*/site-packages")
    options = shlex.split(OURS.replace("$SPEEDGATE_SOURCE", str(ROOT)))
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-build-isolation",
            "-t",
            site,
            *options,
        ],
        env=sandbox.env | {"CC": "false", "CXX": "false"},
        check=True,
    )
    for name in OTHERS.split():
        link_with_dependencies(name, site)
    assert not list(site.glob("torch*")) + list(site.glob("speedgate_kernels/*.so"))
    assert (site / "speedgate_web/templates/run.html").exists()

    sandbox.write("lib.py", LIBRARY.format(2_000))
    sandbox.suite("bench.py", WORK_SUITE)
    sandbox.commit()
    sandbox.write("lib.py", LIBRARY.format(10_000))
    server = sandbox.serve("--no-worker").url
    sandbox.program = [light / "bin/python", "-m", "speedgate"]
    report = sandbox.json("compare", "--suite", "bench.py", "--server", server, expect=1)
    assert (
        sandbox.json("gate", report["run"], "--server", server, expect=1)["rows"] == report["rows"]
    )
    assert "light install" in sandbox.cli("serve", expect=2).stderr
