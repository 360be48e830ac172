"""Runs with chosen figures, for pages that need no measuring."""

import html
import re

from speedgate.model import Baseline, Result, Run, RunStatus, Status
from speedgate.runs.serialization import write_export

HOSTILE = "<b>x</b><img src=/x> $a$ &amp; %{x} '\""


def timed(name, speedup=None, *, baseline="plain", value=0.001, **fields):
    baselines = ()
    if speedup:
        figures = {"speedup": speedup, "low": speedup / 1.1, "high": speedup * 1.1}
        baselines = (Baseline(name=baseline, value=value * speedup, **figures),)
    figures = {"value": value, "low": value * 0.99, "high": value * 1.01}
    return Result(suite="s", name=name, status=Status.OK, baselines=baselines, **figures | fields)


def broken(name, message):
    return Result(suite="s", name=name, status=Status.INCORRECT, message=message)


def finished(*results, testbed="rig", **fields):
    return Run(suites=("s",), status=RunStatus.FINISHED, testbed=testbed, results=results, **fields)


def upload(service, *runs):
    """Their ids."""
    response = service.http.post("/api/v1/imports", content=write_export(runs))
    assert response.status_code == 200, response.text
    return [run["id"] for run in response.json()]


def text(response):
    """What a page says."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())
