"""Commands and harnesses. An invocation costs seconds, so each one holds many cases."""

import pytest

from speedgate.gate.config import ConfigDocument
from speedgate.model import Refused

MIB = 2**20
COMMANDS = """
    [[commands]]
    name = "fill"
    run = "test {n}/{on} = 2/true && dd if=/dev/zero of=/dev/null bs={n}0M count=1"
    parameters = { n = [2], on = [true] }

    [[commands]]
    name = "consume"
    prepare = "echo 1 > scratch"
    run = "cat scratch && rm scratch"
    baselines = { echo = "echo 1" }

    [[commands]]
    name = "wrong"
    run = "echo 1"
    baselines = { two = "echo 2" }

    [[commands]]
    run = "echo the cause; exit 3"
"""
HARNESSES = """
    threshold = "100%"  # So wide that the first pairs settle a command.
    build = "cp figures.csv built.csv"

    [[harnesses]]
    name = "table"
    run = "echo noise; cp built.csv $SPEEDGATE_OUTPUT"

    [[harnesses]]
    name = "cargo"
    run = 'echo "test in $CARGO_TARGET_DIR ... bench: 5 ns/iter (+/- 1)"'

    [[harnesses]]
    name = "google"
    run = "echo noise; cp google.json $BENCHMARK_OUT"

    [[harnesses]]
    name = "twice"
    run = "cat google.json google.json; cp google.json $BENCHMARK_OUT"

    [[harnesses]]
    name = "mute"
    run = "echo hello"

    [[harnesses]]
    name = "crash"
    run = "echo 'BenchmarkA 1 2 ns/op'; echo the cause >&2; exit 4"
"""
GOOGLE = """{
    "context": {"executable": "./bench", "num_cpus": 1},
    "benchmarks": [{"name": "BM_a", "real_time": 1, "cpu_time": 1, "time_unit": "ns"}]
}"""


def test_a_run_records_each_commands_time_and_own_memory_and_each_harnesss_figures(sandbox):
    sandbox.write("speedgate.toml", COMMANDS)
    sandbox.commit()
    harness = "echo 'BenchmarkA 1 2 ns/op'"
    run = sandbox.json("run", "commands", "--harness", harness, expect=3)
    times, peaks = (
        {each["name"]: each for each in run["results"] if each["metric"] == metric}
        for metric in ("time", "peak_memory")
    )
    assert {name: each["status"] for name, each in times.items()} == {
        "fill": "ok",
        "consume": "ok",
        "wrong": "incorrect",
        "echo the cause; exit 3": "failed",
        "BenchmarkA": "ok",
    }
    assert times["fill"]["params"] == {"n": 2, "on": True}
    assert [each["name"] for each in times["consume"]["baselines"]] == ["echo"]
    assert "exited with code 3\nthe cause" in times["echo the cause; exit 3"]["message"]
    assert times["BenchmarkA"]["value"] == pytest.approx(2e-9)
    # The Python process that starts a command is larger than 8 MiB.
    assert peaks["consume"]["value"] < 8 * MIB
    assert 20 * MIB < peaks["fill"]["value"] < 28 * MIB


def test_a_comparison_runs_harnesses_and_commands_in_each_sides_built_tree(sandbox):
    sandbox.write("speedgate.toml", HARNESSES)
    sandbox.write("google.json", GOOGLE)
    sandbox.write("figures.csv", "name,value,unit\nslower,1,s\nsame,1,s\ngone,1,s\nbreaks,1,s")
    sandbox.commit()
    sandbox.write("figures.csv", "name,value,unit\nslower,9,s\nsame,1,s\nnew,1,s\nbreaks,failed,s")
    suites = [f"--suite={each}" for each in ("table", "cargo", "google", "twice", "mute", "crash")]
    env = {"CARGO_TARGET_DIR": str(sandbox.root / "shared")}
    report = sandbox.json(
        "compare", *suites, "--command", "cat built.csv", "--budget", 0, env=env, expect=3
    )
    rows = {f"{r['suite']}/{r['name']}": r for r in report["rows"] if r["metric"] == "time"}
    assert "another value" in rows.pop("commands/cat built.csv")["message"]
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "benchmarks/slower": "regressed",
        "benchmarks/same": "unchanged",
        "benchmarks/gone": "missing",
        "benchmarks/new": "new",
        "benchmarks/breaks": "failed",
        "cargo/in target": "unchanged",
        "google-benchmark/BM_a": "unchanged",
        "twice/(import)": "failed",
        "mute/(import)": "failed",
        "crash/(import)": "failed",
    }
    assert "exited with code 4\nthe cause" in rows["crash/(import)"]["message"]
    for part in ("in no format that speedgate reads", "$SPEEDGATE_OUTPUT", "\nhello"):
        assert part in rows["mute/(import)"]["message"]


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ({"commands": [{"run": "a", "baselines": {"candidate": "b"}}]}, "choose another name"),
        ({"harnesses": [{"name": "commands", "run": "a"}]}, "its own name"),
    ],
)
def test_a_reserved_name_is_refused(config, why):
    with pytest.raises(Refused, match=why):
        ConfigDocument.read(config)
