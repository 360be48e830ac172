"""A pytest plugin for `make sanitize`: it loads that build in place of the installed kernels."""

import importlib.util
import os
import sys
from pathlib import Path

import torch  # noqa: F401  The native module binds to the OpenMP runtime that torch loads.

(path,) = Path(os.environ["SANITIZED_BUILD"]).glob("_native*.so")
spec = importlib.util.spec_from_file_location("speedgate_kernels._native", path)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])


def pytest_report_header():
    from speedgate_kernels import _native

    assert Path(_native.__file__).samefile(path)
    return f"kernels: {path}"
