"""What is timed: every page and API read, in its usual forms and in awkward ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from fastapi.routing import APIRoute
from starlette.routing import compile_path

import speedgate_web
from _scale import history
from speedgate_web import assets

LIMIT = 200
"""In milliseconds."""
GROWTH = 1.5
"""How much longer a read may take in the larger database."""
UNBOUNDED = ["/api/v1/export"]
"""These answer with all that there is, so they are not timed."""


@dataclass(frozen=True)
class Read:
    address: str
    """Its fields are those that `landmarks` gives."""
    limit: float = LIMIT
    status: int = 200


# Each has an answer of about the same size in both databases, or its ratio would mean nothing.
API = """
    overview  overview?base_branch=release-1.0  workers  suites  tokens  pins  decisions
    runs  runs?before={old}  runs?branch=main  runs?branch=release-1.0  runs?branch=none
    runs?status=finished  runs?status=cancelled  runs?branch=main&status=cancelled
    runs/{run}  runs/{old}  runs/{run}?samples=true
    runs/{run}/results  runs/{run}/results?sort=case&limit=500  runs/{run}/results/{series}
    runs/{run}/report  runs/{run}/report?format=csv  runs/{profiled}/report
    runs/{profiled}/why  runs/{profiled}/why?format=markdown
    runs/{run}/gate  runs/{run}/gate?format=markdown  runs/{old}/gate  runs/{paired}/gate
    runs/{run}/gate?base_branch=release-1.0  runs/{run}/gate?base_branch=none  runs/{run}/gates
    acceptances  acceptances?branch=accepted  acceptances?branch=none
    compare?base={base}&head={run}  compare?base={commit}&head=feature&format=markdown
    compare?base=release-1.0&head=main&format=csv  compare?base={commit}&head=paired
    series  series?q=tree+int64  series?q=none  series?testbed=arm&suite=io
    series?branch=few  series?branch=none
    series/{series}?through={old}  series/{series}?branch=release-1.0
    series/{series}?limit=500&format=csv
    alerts  alerts?state=open  alerts?state=muted  alerts?series={series}&limit=1
    alerts?branch=none  alerts/{alert}
"""
PAGES = """
    /  /runs  /runs?branch=release-1.0  /runs/{run}  /runs/{old}  /runs/{run}?sort=-speedup&page=3
    /runs/{profiled}  /runs/{run}/results/{series}  /runs/{profiled}/why
    /compare  /compare?base={commit}&head=feature
    /series  /series?q=none  /series/{series}  /series/{series}?with_testbed=arm&with_branch=feature
    /alerts  /alerts/{alert}  /decisions  /submit  /projects  /signin
    /badge/sort.svg  /badge/sort.svg?testbed=lab&case=work0[n=100,dtype=int64]
    /projects/other/  /projects/other/series
    /static/style.css  /favicon.ico  /healthz  /metrics
"""
READS = [
    Read("/api/v1/series/{series}", 10),  # 100 points
    Read("/api/v1/compare?base={few_base}&head={few}", 30),  # 50 rows
    *(Read(f"/api/v1/{address}") for address in API.split()),
    Read("/api/v1/compare?base=0000dead&head=main", status=404),
    *(
        Read(f"/runs/{{run}}/{form}", status=303)
        for form in ("rerun", "confirm", "gate", "acceptances", "hide")
    ),
    *map(Read, PAGES.split()),
]


def landmarks(get: Callable[[str], Any]) -> dict[str, object]:
    """The ids that the reads name. `get` gives the API's answer to a path."""

    def latest(branch: str) -> Any:
        return get(f"/api/v1/runs?branch={branch}&status=finished")[0]

    found = {name: latest(name)["id"] for name in ("few", "profiled", "paired")}
    found |= {"run": latest("feature")["id"], "old": latest(history.OLD_BRANCH)["id"]}
    commit = history.commit(0)
    for name, branch in (("base", "feature"), ("few_base", "few")):
        found[name] = get(f"/api/v1/compare?base={commit}&head={branch}")["base"]["runs"][0]
    found["series"] = get(f"/api/v1/runs/{found['run']}/results")["results"][7]["series"]
    alert = max(get("/api/v1/alerts"), key=lambda each: each["series_count"])
    return found | {"commit": commit[:8], "alert": alert["id"]}


def untimed(description: dict[str, Any], reads: Iterable[Read] = READS) -> list[str]:
    """The GET routes of an OpenAPI description, and the pages, that no read asks for."""
    routes = [path for path, methods in description["paths"].items() if "get" in methods]
    for router in (*speedgate_web.PAGES, assets.router):
        pages = (each for each in router.routes if isinstance(each, APIRoute))
        routes += [page.path for page in pages if "GET" in (page.methods or ())]
    paths = [read.address.partition("?")[0] for read in reads]
    known = [*paths, *UNBOUNDED]
    return [route for route in routes if not any(map(compile_path(route)[0].fullmatch, known))]
