"""The kinds of trouble that real result files have, each tried on every format that can have it."""

import copy
import json

import pytest

from speedgate.gate import service as gate
from speedgate.gate.tables import gate_document
from speedgate.importing.files import joined
from speedgate.importing.result_file import read_bytes, read_results
from speedgate.model import Policy, Refused, Rule
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels
from tests.importing import files
from tests.importing.files import COMMIT, EVERY, LATER, as_bytes, notes, real, results, runs, values
from tests.records import run_of, store_runs, timing

HEADER = "goos: linux\npkg: shop\ncpu: Chip\n"
END = "PASS\nok  \tshop\t1.0s\n"


def changed(file, path, value):
    node = file = copy.deepcopy(file)
    *above, last = (int(key) if key.isdecimal() else key for key in path.split("/"))
    for key in above:
        node = node[key]
    node[last] = value
    return file


def series(file):
    return {(run.testbed, each.quantity_key) for run in runs(file) for each in run.results}


def same_reading(one, other):
    return [(run.testbed, run.status, run.results) for run in runs(one)] == [
        (run.testbed, run.status, run.results) for run in runs(other)
    ]


def judged(database, file, **labels):
    stored = store_runs(database, runs(file, branch="pr", commit=LATER, **labels)).runs
    return gate.combined([gate.preview(database, run.id, Policy()) for run in stored])


PYPERF = changed(files.PYPERF, "metadata/python_version", "3.12.1 (64-bit)")
CODSPEED = changed(EVERY["pytest-codspeed"], "python/sysconfig/py_version", "3.12.1")
VAGUE = changed(files.PYTEST, "machine_info/cpu", {"brand_raw": "Chip", "family": 25, "model": 1})
CACHED = changed(files.GOOGLE, "context/caches", [{"type": "Unified", "level": 3, "size": 2**25}])


@pytest.mark.parametrize(
    ("file", "path", "value"),
    [
        (files.PYTEST, "machine_info/python_version", "3.13.0"),
        (files.PYTEST, "machine_info/python_implementation", "PyPy"),
        (VAGUE, "machine_info/cpu/model", 17),
        (PYPERF, "metadata/python_version", "3.9.1 (64-bit)"),
        (CODSPEED, "python/sysconfig/py_version", "3.13.1"),
        (CODSPEED, "python/sysconfig/abiflags", "t"),
        (files.JMH[:1], "0/jdkVersion", "21.0.2"),
        (CACHED, "context/caches/0/size", 2**28),
        (files.ASV, "requirements/scipy", ""),
        (files.ASV, "requirements/six", None),
        (changed(files.ASV, "requirements/tokenizers", "1"), "requirements/tokenizers", "2"),
        (changed(files.ASV, "env_vars", {"DB_HOST": "a"}), "env_vars/DB_HOST", "b"),
        (changed(files.ASV, "python", "/a/bin/python"), "python", "/b/bin/python"),
    ],
)
def test_another_interpreter_environment_or_cpu_has_its_own_series(file, path, value):
    assert series(file).isdisjoint(series(changed(file, path, value)))


@pytest.mark.parametrize(
    ("file", "path", "value"),
    [
        (files.PYTEST, "machine_info/python_version", "3.12.9"),
        (files.PYTEST, "benchmarks/0/params/seed", 1),
        (files.PYTEST, "benchmarks/1/params/port", 40_000),
        (files.JMH[:1], "0/jdkVersion", "17.0.16"),
        (CACHED, "context/mhz_per_cpu", 1200),
        (files.ASV, "env_vars", {"HF_TOKEN": "abc"}),
    ],
)
def test_a_patch_release_a_port_or_a_credential_does_not(file, path, value):
    assert series(file) == series(changed(file, path, value))


def test_a_number_after_a_dash_is_gomaxprocs_only_if_it_can_be():
    def names(*given):
        return list(values("".join(f"Benchmark{each} 1 1 s\n" for each in given)))

    assert names("A/Put-16", "A/Put-256") == ["BenchmarkA/Put-16", "BenchmarkA/Put-256"]
    assert names("A/x-2", "A/y-4") == ["BenchmarkA/x-2", "BenchmarkA/y-4"]
    assert names("A/x", "A/x-4") == ["BenchmarkA/x", "BenchmarkA/x[procs=4]"]


def test_a_report_on_several_testbeds_names_each_rows_own(database):
    def output(linux, windows):
        lines = (f"BenchmarkA-4 9 {each} ns/op\n" for each in (linux, windows))
        return END.join(
            [HEADER + next(lines), HEADER.replace("linux", "windows") + next(lines), ""]
        )

    store_runs(database, runs(output(100, 100), commit=COMMIT))
    report = judged(database, output(100, 300))
    assert "on Chip, 4 threads, Windows" in report.summary
    cells = [
        [cell.text for cell in row[:2]] for t in gate_document(report).tables for row in t.rows
    ]
    assert cells == [["shop/BenchmarkA", "Windows"], ["shop/BenchmarkA", "Linux"]]


def twice(make):
    return [make(1.0), make(9.0)]


@pytest.mark.parametrize(
    "file",
    [
        {"benchmarks": twice(lambda time: files.pytest_case("a.py::t", time))},
        {"benchmarks": twice(lambda time: files.google_row("t", time, "s"))},
        {"benchmarks": twice(lambda t: {"metadata": {"name": "t"}, "runs": [{"values": [t]}]})},
        {"results": twice(lambda time: {"command": "t", "mean": time})},
        twice(lambda time: files.jmh_entry("avgt", files.jmh_metric(time, "s/op"))),
        {"t": twice(lambda time: {"measures": {"build-time": {"value": time}}})},
        CODSPEED | {"benchmarks": twice(lambda t: {"uri": "t", "stats": {"median_ns": t * 1e9}})},
        files.data_js(
            a=[
                files.entry(
                    COMMIT, 4, "cargo", *twice(lambda t: {"name": "t", "value": t, "unit": "s"})
                )
            ]
        ),
        "name,iterations,real_time,cpu_time,time_unit\nt,1,1,,s\nt,1,9,,s\n",
        "test t ... bench: 1 s/iter (+/- 0)\ntest t ... bench: 9 s/iter (+/- 0)\n",
        "BenchmarkT 1 1 s\nok  \tone\t1s\nBenchmarkT 1 9 s\nok  \ttwo\t1s\n",
        f"{HEADER}BenchmarkT 1 1 s\n--- SKIP: BenchmarkU\nBenchmarkT 1 9 s\n{END}",
    ],
)
def test_two_benchmarks_of_one_name_stay_apart_and_are_named(file):
    first, second = (each for each in runs(file)[0].results if each.value)
    assert (first.value, second.value) == (1, 9)
    assert second.params == first.params | {"duplicate": 2}
    assert "share a name" in notes(file)


def test_where_namesakes_cannot_be_told_apart_a_note_names_them():
    assert "samples of one benchmark: parse, naïve" in notes(files.TABLE)
    assert "only the last is read: t" in notes(
        '{"t": {"m": {"value": 1}}, "t": {"m": {"value": 2}}}'
    )


PREFIXES = [
    "2025-03-01T10:00:00.1234567Z ",
    "bench\tRun the benchmarks\t2025-03-01T10:00:00.1234567Z ",
    "2025-03-01T10:00:00.123456Z 01O ",
    "[2025-03-01T10:00:00.123Z] ",
    "[10:00:00] ",
    "bench-1  | ",
    "bench-1  | 2025-03-01T10:00:00.123Z ",
    "#12 3.456 ",
    "[pod/bench-7d9/main] ",
]
PRINTED = [name for name in EVERY if name not in ("github-action-benchmark", "pytorch-pr-time")]
STREAMS = [name for name in EVERY if not isinstance(EVERY[name], str)]
STREAMS += ["go", "go events", "cargo criterion", "cargo libtest", "google-benchmark printed"]


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("name", PRINTED)
def test_the_prefixes_of_a_log_make_no_difference(name, prefix):
    lines = as_bytes(EVERY[name]).decode().splitlines(keepends=True)
    assert same_reading("".join(prefix + line for line in lines), EVERY[name])


@pytest.mark.parametrize(
    "noise",
    [
        "demo 1.4 {debug}\n",
        '{"level": "info", "msg": "up"}\n',
        "go: downloading a v1\n[INFO] a, b\n",
    ],
)
@pytest.mark.parametrize("name", STREAMS)
def test_banners_and_log_lines_around_the_output_lose_no_result(name, noise):
    text = as_bytes(EVERY[name]).decode()
    assert same_reading(f"{noise}{text}\n{noise}", EVERY[name])


def test_what_is_passed_over_or_refused_is_named_by_its_line():
    text = json.dumps(files.HYPERFINE)
    assert "line 1: the output around" in notes(f"banner\n{text}")
    with pytest.raises(Refused, match="line 3: a second JSON document"):
        runs(f"banner\n{text}\n{text}")
    with pytest.raises(Refused, match="line 2 column"):
        runs(f"banner\n{text[:-9]}")


@pytest.mark.parametrize(
    "name", ["go.txt", "go.jsonl", "libtest.txt", "google-printed.txt", "codspeed.json"]
)
def test_output_that_stops_anywhere_before_its_ending_is_never_a_finished_run(name):
    text = real(name)
    if name == "libtest.txt":  # Each program has its own ending.
        text = text[: text.index("test result:")]
    end = text.index("PASS") if "PASS" in text else text.rfind("}") if "}" in text else len(text)
    for size in range(1, end, 7):
        try:
            assert [run.status for run in runs(text[:size])] == ["failed"]
        except Refused:
            continue


def test_criterion_is_cut_short_or_failed_if_a_benchmark_began_and_has_no_result():
    text = real("criterion.txt").partition("Benchmarking sizes/total/10: Analyzing")[0]
    assert "sizes/total/10 began" in runs(text)[0].message
    assert values(f"{text}error: bench failed\n")["sizes/total/10"] == "failed"


def test_output_that_is_cut_short_holds_back_a_pass(database):
    whole = f"{HEADER}BenchmarkA 9 100 ns/op\n{END}"
    other = whole.replace("shop", "cart").replace("linux", "darwin")
    store_runs(database, runs(whole + other, commit=COMMIT))
    reports = [judged(database, each) for each in (whole, other, other.partition("PASS")[0])]
    assert [each.outcome for each in reports] == ["pass", "pass", "inconclusive"]
    assert gate.combined(reports).outcome == "inconclusive"
    parts = (whole, f"{HEADER}BenchmarkB 9 100 ns/op\n")
    (both,) = joined([read_bytes(each.encode(), Labels()) for each in parts])
    assert both.cut_short
    with pytest.raises(Refused, match="no PASS, ok or FAIL"):
        read_results(parts[1].encode())


@pytest.mark.parametrize("odd", [float("inf"), -1, "oops", 1e300])
@pytest.mark.parametrize(
    ("file", "path"),
    [
        (files.PYTEST, "benchmarks/1/stats/median"),
        (files.GOOGLE, "benchmarks/6/real_time"),
        (
            changed(files.PYPERF, "benchmarks/0/runs", [{"values": [1]}]),
            "benchmarks/0/runs/0/values/0",
        ),
        ({"results": [{"command": name, "mean": 1} for name in "ab"]}, "results/0/mean"),
        (CODSPEED, "benchmarks/0/stats/median_ns"),
        (files.JMH, "2/primaryMetric/score"),
        (files.BMF, "parse/latency/value"),
        (files.CUSTOM, "1/value"),
    ],
)
def test_one_odd_value_is_left_out_with_a_note(file, path, odd):
    before, after = values(file), values(changed(file, path, odd))
    assert [after[name] for name in before if after[name] != before[name]] == ["skipped"]
    assert "left out" in notes(changed(file, path, odd))


def test_one_odd_sample_leaves_the_others():
    assert values("name,value,unit\na,1,s\na,#DIV/0!,s\na,3,s\n") == {"a": 2}
    assert values("BenchmarkA 1 1 s\nBenchmarkA 1 NaN s\n") == {"BenchmarkA": 1}
    file = changed(files.HYPERFINE, "results/0/times/2", None)
    assert values(file)["zip -1[level=1]"] == 1.5


@pytest.mark.parametrize(
    "table",
    [
        "name,value,unit\na,1,s\n2,ms\n",
        "name,value,unit\na,1,s\nb,c,2\n",
        "name,size,value,owner,unit\na,8,1,x,s\nb,2,y,s\n",
        files.DYNAMO.partition("cuda,net,8,2.5")[0] + "cuda,net,8,2.5,30.5,2.5,3\n",
    ],
)
def test_a_row_whose_cells_have_shifted_is_refused(table):
    with pytest.raises(Refused, match=r"line 3: .*shifted"):
        runs(table)


def test_a_stated_direction_beats_the_units_habit():
    def directions(file, **labels):
        return [each.direction for each in results(file, **labels).values()]

    benches = [{"name": unit, "value": 1, "unit": unit} for unit in ("MB/s", "s")]
    for tool, stated in (("customSmallerIsBetter", "lower"), ("customBiggerIsBetter", "higher")):
        history = files.data_js(a=[files.entry(COMMIT, 4, tool, *benches)])
        assert directions(history) == directions(benches, direction=stated) == [stated] * 2
    assert directions("BenchmarkA 1 1 ns/op 2 wins\n", direction="higher") == ["lower", "higher"]


def test_gos_entries_in_data_js_are_the_series_of_its_own_file():
    line = "20 ns/op\t 16 B/op\t 2 allocs/op"
    own = runs(f"BenchmarkX/n=10-8 1 {line}\n", suite="go")[0].results
    whole = {"name": "BenchmarkX/n=10", "value": 20, "unit": line.removeprefix("20 ")}
    parts = [
        {"name": f"BenchmarkX/n=10 - {unit}", "value": int(value), "unit": unit}
        for value, unit in map(str.split, line.split("\t"))
    ]
    packaged = [each | {"name": each["name"].replace("=10", "=10 (a/b)")} for each in parts]
    for benches in ([whole], [whole, *parts], packaged):
        assert runs(files.data_js(go=[files.entry(COMMIT, 4, "go", *benches)]))[0].results == own


def test_pytests_and_jmhs_entries_in_data_js_continue_into_their_files(database):
    rate = {"name": "a.py::test_sort[10-up]", "value": 1.0, "unit": "iter/sec"}
    time = {"name": 'shop.Sums.fill ( {"n":"100"} )', "value": 0.025, "unit": "us/op"}
    entries = {
        "py": [files.entry(COMMIT, 1, "pytest", rate)],
        "java": [files.entry(COMMIT, 1, "jmh", time)],
    }
    store_runs(database, runs(files.data_js(**entries)))
    for suite, file in (("py", files.PYTEST), ("java", files.JMH)):
        worst = judged(database, file, suite=suite, testbed="unknown", date="2030-01-01").rows[0]
        assert worst.change == pytest.approx(1)


@pytest.mark.parametrize(
    ("verdict", "status"),
    [("OOM", "failed"), ("eager_two_runs_differ", "failed"), ("fail_accuracy", "incorrect")],
)
def test_only_a_known_success_passes_pytorchs_accuracy_check(verdict, status):
    def record(word):
        return {
            "model": {"name": "net"},
            "metric": {"name": "accuracy", "extra_info": {"benchmark_values": [word]}},
        }

    assert list(values([record("pass"), record(verdict)]).values()) == [status]
    assert list(values(f"name,batch_size,accuracy\nnet,1,{verdict}").values()) == [status]


def test_a_rule_matches_a_name_however_either_was_typed():
    (result,) = results("name,value,unit\ncafé au lait,1,s\n").values()
    assert Rule(match=" cafe\u0301\u00a0au*").selects(result)


def test_a_label_is_stored_as_one_printable_line():
    row = {"name": "a", "value": 1, "unit": "s"} | dict.fromkeys(
        ("branch", "testbed", "suite"), "x\ny\x1bz"
    )
    own = run_of(timing(1.0, suite="x\ny\x1bz"), branch="x\ny\x1bz", testbed="x\ny\x1bz")
    for file in (as_bytes([row]), serialization.write_export([own])):
        (run,) = files.runs_of(file, Labels())
        assert {run.branch, run.testbed, run.results[0].suite} == {r"x y\x1bz"}
