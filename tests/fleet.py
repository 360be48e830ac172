"""Real workers, each on a machine of its own as far as speedgate can tell."""

from tests.support import eventually, is_running

# The second case waits for a file, so that a test can act in the middle of a run.
SUITE = """
@benchmark(step=[1, 2, 3])
def work(step):
    with open("log", "a") as file:
        print(step, os.getpid(), os.environ.get("MACHINE"), file=file)
    while step == 2 and not os.path.exists("go"):
        time.sleep(0.02)
    return int
"""


class Fleet:
    def __init__(self, sandbox, url):
        self.sandbox = sandbox
        sandbox.env["SPEEDGATE_DATABASE_URL"] = url
        sandbox.suite("steps.py", SUITE)

    def start(self, machine="a", *arguments, suite="steps.py", **settings):
        place = self.sandbox.root / machine
        env = {"MACHINE": machine, "SPEEDGATE_HOME": f"{place}", "SPEEDGATE_LOCK": f"{place}.lock"}
        env |= {f"SPEEDGATE_{name.upper()}": str(value) for name, value in settings.items()}
        worker = self.sandbox.start("worker", "--suite", suite, *arguments, env=env)
        self.sandbox.await_output(worker, "Serving the pool")
        return worker

    def logged(self, step):
        """The process and the machine of each set-up of this case."""
        log = self.sandbox.folder / "log"
        lines = map(str.split, log.read_text().splitlines() if log.exists() else [])
        return [line[1:] for line in lines if line[:1] == [str(step)] and line[2:]]

    def machines(self, step):
        return "".join(machine for _, machine in self.logged(step))

    def await_middle(self):
        eventually(lambda: self.logged(2))

    def go_on(self):
        self.sandbox.write("go", "")

    def await_no_children(self):
        processes = {pid for step in (1, 2, 3) for pid, _ in self.logged(step)}
        assert processes
        eventually(lambda: not any(map(is_running, processes)))


def steps(run):
    return run["status"], [each["params"]["step"] for each in run["results"]]


WHOLE = ("finished", [1, 2, 3])
