"""Tests that use pytest's `benchmark` fixture or marker, run by the project's own pytest."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import os
import sys
from pathlib import Path

from speedgate.child.cases import Serve, SuiteRequest
from speedgate.child.revision import installed_finder


def load(suite: SuiteRequest, serve: Serve) -> None:
    if importlib.util.find_spec("pytest") is None:
        raise LookupError(
            f"this suite needs pytest, which {sys.executable} lacks: install it there, or name "
            "the project's own environment with --python"
        )
    import pytest

    from speedgate.child.kinds.pytest_plugin import Plugin

    options = ["-qq", "--capture=no", "--continue-on-collection-errors", "--maxfail=0"]
    options += ["-p", "no:benchmark", "-p", "no:codspeed", "-p", "no:pytest_codspeed"]
    options += ["-o", f"cache_dir={suite.scratch}/cache", f"--basetemp={suite.scratch}/tmp"]
    options += ["-o", "required_plugins=", "-o", "faulthandler_timeout=0"]
    if finder := installed_finder():
        # Without a configuration file, pytest names tests from the folder that it starts in.
        os.chdir(finder.checkout_of(Path(suite.target)))
    plugin = Plugin(suite, serve)
    with contextlib.redirect_stderr(io.StringIO()) as complaints:
        pytest.main([*options, *suite.files], plugins=[plugin])
    raise plugin.failure or LookupError(f"pytest could not start: {complaints.getvalue().strip()}")
