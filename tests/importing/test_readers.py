import copy
import gzip
import json
import random
from datetime import UTC, datetime

import pytest

from speedgate.importing import assembly
from speedgate.importing.parsing import source
from speedgate.model import Refused
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels
from tests.importing import files
from tests.importing.files import COMMIT, EVERY, LATER, as_bytes, results, runs, runs_of, values

NOON = datetime(2024, 3, 4, 11, tzinfo=UTC)
TRIALS = 150


@pytest.mark.parametrize("name", EVERY)
def test_the_content_tells_the_format_however_it_was_saved(name):
    data = as_bytes(EVERY[name])
    text = data.decode()
    assert {run.tool for run in runs(data)} == {name.split()[0]}
    for saved in (
        gzip.compress(data[:20]) + gzip.compress(data[20:]),
        text.replace("\n", "\r\n").encode("utf-16"),
        text.replace("\n", "\r").encode("utf-8-sig"),
        text.encode("utf-16-le"),
        text.encode("cp1252"),
    ):
        assert list(map(serialization.digest, runs(saved))) == list(
            map(serialization.digest, runs(data))
        )


@pytest.mark.parametrize("name", EVERY)
def test_no_host_and_no_person_is_kept(name):
    export = serialization.write_export(runs(EVERY[name]))
    assert b"builder-7" not in export
    assert b"dev@" not in export


def test_pytest_benchmark():
    (run,) = runs(files.PYTEST)
    assert run.commit == COMMIT
    assert run.dirty
    assert run.branch == "main"
    assert run.date == NOON
    assert run.testbed == "Chip 9000, 8 threads, Linux, CPython 3.12"
    assert run.environment["python"] == "3.12.1"
    assert [(each.case_id, each.value, each.samples) for each in run.results] == [
        ("a.py/test_sort[n=10,way=up]", 2.0, {"candidate": ((1, 2, 6),)}),
        ("b.py/test_sort[id=big]", 4.0, {}),
        ("b.py/Kind::test_cut", 5.0, {}),
    ]


def test_many_samples_narrow_the_interval_only_if_they_come_from_many_processes():
    times = [1 + step / 1000 for step in range(101)]
    case = files.pytest_case("a.py::test", 1.05, rounds=101, data=times)
    (one,) = results({"benchmarks": [case]}).values()
    (many,) = results({"results": [{"command": "a", "mean": 1.05, "times": times}]}).values()
    assert (one.low, one.high) == pytest.approx((1.025, 1.075))
    assert 1.04 < many.low < 1.05 < many.high < 1.06


def test_criterion_gives_times_and_not_the_changes_since_its_last_run():
    found = results(files.CRITERION)
    assert {name: each.value for name, each in found.items()} == pytest.approx(
        {
            "total 100": 2.184e-6,
            "a steady sum with a very long name": 21.4e-6,
            "sizes/steady/10": 262.58e-9,
        }
    )


def test_criterion_in_a_terminal_and_with_an_interval_in_two_units():
    (found,) = results(
        "Benchmarking a: Analyzing\r\x1b[2K\x1b[32ma\x1b[39m    "
        "time:   [\x1b[2m990.00 ns\x1b[22m \x1b[1m1.0000 µs\x1b[22m \x1b[2m1.0100 µs\x1b[22m]"
    ).values()
    assert found.name == "a"
    assert (found.low, found.value, found.high) == pytest.approx((0.99e-6, 1e-6, 1.01e-6))


def test_libtest_gives_benchmarks_and_failures_even_if_they_print():
    found = results(files.LIBTEST + "test loud ... hello\nbench:  7 ns/iter (+/- 0)\n")
    assert found.pop("broken_one").status == "failed"
    assert {name: each.value for name, each in found.items()} == pytest.approx(
        {"sum": 22475.85e-9, "total 100": 2154e-9, "loud": 7e-9}
    )


@pytest.mark.parametrize("cut", ["a  time:   [2.16 µs 2.1", "test a ... bench:   2,1"])
def test_cargo_output_that_is_cut_short_is_refused(cut):
    with pytest.raises(Refused, match=r"line 1: .* is not"):
        runs(cut)


def test_google_benchmark():
    found = results(files.GOOGLE)
    assert values(files.GOOGLE) == {
        "BM_copy[arg1=64,threads=2]": 2e-6,
        "BM_copy[arg1=64,threads=2] (cpu_time)": 2e-6,
        "BM_copy[arg1=64,threads=2] (bandwidth)": 8e6,
        "BM_running_mean": 5e-3,
        "BM_gpu": "failed",
        "BM_wide": "skipped",
    }
    assert found["BM_copy[arg1=64,threads=2]"].counters == {"width": 3}
    assert found["BM_copy[arg1=64,threads=2] (bandwidth)"].direction == "higher"
    assert found["BM_gpu"].message == "no device"
    assert found["BM_wide"].message == "no AVX"


def test_google_benchmarks_csv_may_hold_only_aggregates():
    (run,) = runs(files.GOOGLE_CSV)
    time, _, items, failed = run.results
    assert run.testbed == "4 threads"
    assert run.date == runs(files.GOOGLE)[0].date
    assert time.label == "BM_fill[arg1=8]"
    assert time.value == 12.25e-6
    assert time.rsd == pytest.approx(0.1)
    assert items.value == 110
    assert items.unit == "items/s"
    assert failed.message == 'no "device", none'
    semicolons = files.GOOGLE_CSV.replace(",", ";").replace(".", ",")
    assert values(semicolons) == values(files.GOOGLE_CSV)


def test_asv():
    beside = {"benchmarks.json": files.ASV_DEFINITIONS}
    (run,) = runs(files.ASV, beside)
    assert run.commit == COMMIT
    assert run.date == NOON
    assert run.suites == ("asv-py3.12-numpy2.0-six",)
    assert run.testbed == "Chip 9000, 8 threads, Linux"
    assert run.results[0].source == "v1"
    assert run.results[0].params == {"n": 10, "way": "up"}
    assert values(files.ASV, beside=beside) == {
        "a.time_sum[n=10,way=up]": 1.0,
        "a.time_sum[n=10,way=None]": "failed",
        "a.time_sum[n=20,way=up]": "skipped",
        "a.time_sum[n=20,way=None]": 4.0,
        "a.peakmem_sum (memory)": 2048,
        "a.track_rate (items/s)": 7.5,
        "a.time_broken[param1=1]": "failed",
        "a.time_broken[param1=2]": "failed",
    }


def test_asv_version_1_takes_its_machine_from_beside_it():
    stats = [{"q_25": 0.9, "q_75": 1.1, "repeat": 50}]
    twins = {"params": [["<f at 0x1>", "<f at 0x2>"]], "result": [2, 3]}
    old = {"time_a": 0.5, "time_b": {"result": 1, "stats": stats}, "time_c": None, "time_d": twins}
    file = {"commit_hash": COMMIT, "results": old, "benchmark_version": {"time_a": "v"}}
    (run,) = runs(file, {"machine.json": {"cpu": "Chip", "os": "Darwin 17", "machine": "box"}})
    a, b, c, *d = run.results
    assert run.testbed == "Chip, Darwin"
    assert a.value == 0.5
    assert a.source == "v"
    assert c.status == "failed"
    assert (b.low, b.high) == pytest.approx((0.9, 1.1))
    assert [each.params["param1"] for each in d] == ["<f>", "<f> (2)"]


def test_pyperf():
    (run,) = runs(files.PYPERF)
    assert run.commit == COMMIT
    assert run.branch == "dev"
    assert run.testbed == "Chip 9000, 8 threads, Darwin"
    assert values(files.PYPERF) == {"outer": 2.5, "heap (memory)": 4096}
    assert run.results[0].samples == {"candidate": ((1, 2), (3, 9))}


def test_hyperfine():
    assert values(files.HYPERFINE) == {"zip -1[level=1]": 2.0, "crash": "failed"}
    alone = {"results": files.HYPERFINE["results"][:1]}
    assert values(alone) == {"zip -1[level=1]": 2.0, "zip -1[level=1] (memory)": 20}


def test_go():
    (run,) = runs(files.GO)
    assert run.testbed == "Chip 9000, 8 threads, Linux"
    assert [
        (
            each.title.removeprefix("example.org/"),
            each.value or each.status,
            each.direction,
            each.exact,
        )
        for each in run.results
    ] == [
        ("one/BenchmarkSort[n=10]", pytest.approx(30e-9), "lower", False),
        ("one/BenchmarkSort[n=10] (bandwidth)", 50.5e6, "higher", False),
        ("one/BenchmarkSort[n=10] (memory)", 16, "lower", False),
        ("one/BenchmarkSort[n=10] (allocations)", 2, "lower", True),
        ("one/BenchmarkLoud", 1.5e-6, "lower", False),
        ("one/BenchmarkLoud (text-bytes)", 700, "lower", True),
        ("one/BenchmarkLoud (wins)", 3, "higher", False),
        ("one/BenchmarkBad/deep", "failed", "lower", False),
        ("two/BenchmarkSort[n=10]", 7e-9, "lower", False),
        ("two/BenchmarkSort[n=10] (allocations)", 5000, "lower", False),
        ("two/BenchmarkRare", "skipped", "lower", False),
    ]
    halves = (files.GO[:150], files.GO[150:])
    events = "\n".join(json.dumps({"Action": "output", "Output": half}) for half in halves)
    assert runs(events)[0].results == run.results


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("BenchmarkA 1 1 s\nBenchmarkA-4 1 2 s\n", {"BenchmarkA": 1, "BenchmarkA[procs=4]": 2}),
        ("BenchmarkA 1 1 s\nBenchmarkB/n-64 1 2 s\n", {"BenchmarkA": 1, "BenchmarkB/n-64": 2}),
        (
            "note: old\nBenchmarkA 1 1 s\nnote: new\nBenchmarkA 1 2 s\nBenchmarkB 1 3 s\n",
            {"BenchmarkA[note=old]": 1, "BenchmarkA[note=new]": 2, "BenchmarkB": 3},
        ),
        ("goos: linux\nBenchmarkA\npanic: oh\nFAIL\tp\t1s\n", {"BenchmarkA": "failed"}),
        ("./a.go:1: wrong\nFAIL\tp [build failed]\n", {"(package)": "failed"}),
    ],
)
def test_go_keeps_cases_apart_and_sees_crashes(text, expected):
    assert values(text) == expected


def test_custom_json():
    load, start = results(files.CUSTOM).values()
    assert load.unit == "%"
    assert load.low == 48
    assert load.high == 52
    assert start.value == 2.0005
    assert (start.low, start.high) == pytest.approx((1.0005, 3.0005))
    assert load.direction == start.direction == "lower"


def test_data_js():
    found = runs(files.DATA_JS + ";\n")
    assert [(run.commit, run.date.day) for run in found] == [
        (COMMIT, 4),
        (COMMIT, 5),
        (LATER, 6),
        (COMMIT, 7),
    ]
    assert [(each.title, each.value, each.direction) for run in found for each in run.results] == [
        ("python/fib", 1 / 100, "lower"),
        ("go/BenchmarkA", 5e-9, "lower"),
        ("go/BenchmarkA (memory)", 2, "lower"),
        ("python/fib", 1 / 79, "lower"),
        ("own/free (memory)", 3 * 2**20, "higher"),
    ]
    assert found[0].results[0].rsd == pytest.approx(0.1)


def test_googles_own_file_can_continue_its_series_in_data_js():
    bench = {"name": "BM_copy/64/threads:2", "value": 1.0, "unit": "us/iter"}
    (old,) = results(files.data_js(cpp=[files.entry(COMMIT, 4, "googlecpp", bench)])).values()
    assert runs(files.GOOGLE, suite="cpp")[0].results[0].quantity_key == old.quantity_key


def test_pytorch_records():
    other = files.PYTORCH | {"metric": {"name": "tokens_per_second", "benchmark_values": [5]}}
    (run,) = runs(f"{json.dumps(files.PYTORCH)}\n\n{json.dumps([{}, other])}\n")
    assert run.commit == COMMIT
    assert run.branch == "dev"
    assert run.date == NOON
    assert run.testbed == "Chip 9000, 8 threads"
    latency, rate = run.results
    assert (
        latency.case_id == "serving/net[backend=inductor,dtype=bf16,is_dynamic=True,config.size=4]"
    )
    assert latency.metric == "latency"
    assert latency.unit == "s"
    assert latency.value == 0.002
    assert rate.unit == "tokens/s"
    assert rate.direction == "higher"


def test_pr_time():
    expected = {"loop (compile_time_instruction_count)": 30_850_000_000, "sum (memory)": 12}
    assert values(files.PR_TIME) == values(f"Results\n{files.PR_TIME}") == expected
    assert not any(each.exact for each in results(files.PR_TIME).values())


def test_dynamo():
    time, compilation, memory, breaks, bad = results(files.DYNAMO).values()
    assert time.label == "net[device=cuda,batch_size=8]"
    assert time.value == 0.2
    assert time.headline.name == "eager"
    assert time.headline.speedup == 2.0
    assert compilation.value == 30.5
    assert memory.value == 2.5e9
    assert breaks.exact
    assert bad.name == "bad"
    assert bad.status == "failed"
    assert bad.baselines == ()


def test_dynamos_last_rerun_decides_whether_a_model_failed():
    rerun = values(files.DYNAMO + "cuda,bad,4,1.5,9.5,0,0,0\ncuda,net,0,infra_error\n")
    assert rerun["bad[device=cuda,batch_size=4]"] == 0.0095
    assert rerun["net[device=cuda,batch_size=8]"] == "failed"
    assert "bad[device=cuda]" not in rerun


def test_dynamos_accuracy_and_bare_speedups():
    verdicts = "a,1,pass\nb,1,fail_accuracy\nc,0,fail_to_run\nd,1,pass_due_to_skip"
    found = values(f"name,batch_size,accuracy\n{verdicts}")
    assert list(found.values()) == [1, "incorrect", "failed", "skipped"]
    (speedup,) = results("dev,name,speedup\ncpu,net,1.25").values()
    assert speedup.metric == "speedup"
    assert speedup.value == 1.25
    assert speedup.direction == "higher"


@pytest.mark.parametrize(
    ("file", "says"),
    [
        (gzip.compress(b"name,value,unit\n" * 99)[:-12], "cut short or damaged"),
        (gzip.compress(bytes(2**20)) * 1000, "limit of 64 MiB"),
        (b"\n" * 500_001 + b"x", "500,000 lines"),
        (b"[[" + b"0," * 5_000_000, "5,000,000 JSON values"),
        (b"name,value\na" + b"," * 5_000_000, "5,000,000 cells"),
        (b"[" * 202 + b"]" * 202, "limit of 200"),
        ({"commit_hash": "a", "results": {"t": {"params": [["1", "2"]] * 60}}}, "100,000 results"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        ("name,value,unit\ncafé,1,s\n# ".encode() + b"\xff", "UTF-8 with invalid bytes"),
        (as_bytes(files.PYTEST)[:-40], "the file ends .* at line"),
        ('{"name": "a", "value": 1}\n{"name": \n', "at line 2"),
        ("window.BENCHMARK_DATA = \n{entries: run()}", "at line 2 column 2"),
        ({"results": [{"command": "a", "mean": True}]}, r"results\.0: a .* True .* not a number"),
        ({"results": [{"command": "a\0", "mean": 1}]}, "NUL"),
        ('{"results": [{"command": "\\ud800", "mean": 1}]}', "cannot read it as JSON"),
        ({"commit_hash": "a", "results": {"t": [1, 2]}}, "2 values for 1 sets"),
        ("BenchmarkA 1 1 ns/op\nBenchmarkB 100 5 6 ns/op\n", "line 2: '100 5 6 ns/op'"),
        ([{}, {"workflow_id": 1}], "no results"),
        (
            [{"status": "finished", "created": "", "done": 3, "results": []}],
            "without their results",
        ),
        ("Dear diary", "in no format"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_faulty_file_is_refused_with_the_cause(file, says):
    with pytest.raises(Refused, match=says):
        runs_of(as_bytes(file), Labels())


@pytest.mark.parametrize(
    ("module", "limit", "says"),
    [
        (assembly, "MAX_RUNS", "1 runs"),
        (assembly, "MAX_RESULTS", "1 results"),
        (source, "MAX_LINES", "1 lines"),
    ],
)
def test_limits_apply_after_decompression(monkeypatch, module, limit, says):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(Refused, match=says):
        runs(gzip.compress(files.TABLE.encode()))


def test_a_suite_option_does_not_merge_the_files_own_suites():
    found = values(files.GO, suite="all")
    assert found["BenchmarkSort[n=10,from=example.org/one]"] == pytest.approx(30e-9)
    assert found["BenchmarkSort[n=10,from=example.org/two]"] == 7e-9


ODD = [None, True, "", "x", "\0", -1, 0, 10**400, 1e308, 1e-320, float("nan"), float("inf"), [], {}]
ODD_TEXT = [
    "",
    ",",
    '"',
    "\n",
    "-",
    "0",
    "1e999",
    "NaN",
    "9" * 5000,
    "1,23,456",
    "²",
    " ",
    ":",
    "=",
]


def damaged(document, rng):
    document = copy.deepcopy(document)
    node = document
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85):
            node[key] = rng.choice([*ODD, [rng.choice(ODD)]])
            return document
        node = node[key]


def damaged_text(text, rng):
    start = rng.randrange(len(text))
    return text[:start] + rng.choice(ODD_TEXT) + text[start + rng.choice([0, 1, 3, 8, 999]) :]


@pytest.mark.parametrize("name", EVERY)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name):
    rng, file, refused = random.Random(name), EVERY[name], 0
    for _ in range(TRIALS):
        variant = damaged_text(file, rng) if isinstance(file, str) else damaged(file, rng)
        try:
            found = runs_of(as_bytes(variant), Labels())
        except Refused:
            refused += 1
        else:
            assert runs_of(serialization.write_export(found), Labels()) == found
    assert 0 < refused < TRIALS


def test_a_coloured_log_in_windows_1252_keeps_its_units():
    (run,) = runs("\x1b[32mBenchmarkA\x1b[0m 1 2 µs/op\n".encode("cp1252"))
    assert [each.value for each in run.results] == [pytest.approx(2e-6)]
