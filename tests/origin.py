"""A repository to watch, whose cases take just as long on a busy machine."""

from tests.support import eventually

LIBRARY = """
import time

def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
"""
SUITE = """
import lib

@benchmark
def parse(): return lib.parse

@benchmark
def render(): return lib.render
"""
CONFIG = "suites = ['bench.py']\nbuild = '$PYTHON -S lib.py'"


class Origin:
    """Commits gather on a draft branch. A push moves main to them."""

    def __init__(self, sandbox, api):
        self.sandbox, self.api = sandbox, api
        self.seconds = {"parse": 0.0004, "render": 0.0004}
        sandbox.write(".gitignore", "steps.py")
        sandbox.suite("bench.py", SUITE)
        sandbox.write("speedgate.toml", CONFIG)
        self.commit("Start")
        sandbox.git("switch", "-qc", "draft")

    def commit(self, subject="Change nothing", tail="", **factors):
        for name, factor in factors.items():
            self.seconds[name] *= factor
        cases = "".join(f"def {name}(): spin({value})\n" for name, value in self.seconds.items())
        self.sandbox.write("lib.py", LIBRARY + cases + tail)
        return self.sandbox.commit(subject)

    def push(self):
        self.sandbox.git("branch", "-f", "main", "draft")
        assert self.api.http.post("/api/v1/repositories/lib/pushes").status_code == 200
        return self.sandbox.git("rev-parse", "main")

    def watch(self):
        (watch,) = self.api.http.get("/api/v1/overview").json()["watches"]
        return watch

    def branch(self):
        return next(iter(self.watch()["branches"]), {})

    def settled(self):
        """The branch, once its head is measured and compared."""
        head = self.sandbox.git("rev-parse", "main")
        return eventually(
            lambda: (b := self.branch()).get("tried") == head and not b["measuring"] and b, 300
        )

    def alerts(self, **query):
        return self.api.http.get("/api/v1/alerts", params=query).json()

    def alert(self, condition, alert_id=1):
        """The alert, once its investigation meets the condition."""

        def probe():
            alert = self.api.http.get(f"/api/v1/alerts/{alert_id}").json()
            return (search := alert.get("investigation")) and condition(search) and alert

        return eventually(probe, 400)

    def concluded(self, alert_id=1):
        return self.alert(lambda search: search["state"] not in ("queued", "running"), alert_id)

    def runs(self):
        return self.api.http.get("/api/v1/runs").json()[::-1]


WATCH = ("--repository", "lib=.", "--watch", "lib")
