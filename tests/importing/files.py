"""A small result file of each format, and ways to look at what is read from one."""

import json
from pathlib import Path

from speedgate.importing.result_file import read_bytes
from speedgate.runs.schemas import Labels
from tests.records import store_runs

COMMIT = "0a1b2c3d4e5f60718293a4b5c6d7e8f901234567"
LATER = "9f8e7d6c5b4a39281706f5e4d3c2b1a098765432"
WRITTEN = Path(__file__).with_name("real") / "written"


def real(name):
    """A file that the tool itself wrote, under real/make.sh."""
    return (WRITTEN / name).read_text()


def as_bytes(file):
    if isinstance(file, bytes):
        return file
    return (file if isinstance(file, str) else json.dumps(file, indent=1)).encode()


def runs(file, beside=None, **labels):
    neighbours = {name: as_bytes(each) for name, each in (beside or {}).items()}
    reading = read_bytes(as_bytes(file), Labels.read(labels), neighbours.get)
    return [draft.run() for draft in reading.drafts]


def notes(file, **labels):
    return "\n".join(read_bytes(as_bytes(file), Labels.read(labels)).notes)


def results(file, **options):
    """By title, without the suite."""
    found = (result for run in runs(file, **options) for result in run.results)
    return {each.title.removeprefix(f"{each.suite}/"): each for each in found}


def values(file, **options):
    """Each result's value, or its status if it has none."""
    found = results(file, **options).items()
    return {title: each.status if each.value is None else each.value for title, each in found}


def pytest_case(name, median, params=None, **stats):
    spread = {"q1": median * 0.99, "q3": median * 1.01, "mean": median, "stddev": median / 10}
    return {"fullname": name, "params": params, "stats": {"median": median, **spread, **stats}}


PYTEST = {
    "machine_info": {
        "node": "builder-7",
        "system": "Linux",
        "release": "6.1.0",
        "python_version": "3.12.1",
        "cpu": {"brand_raw": "Chip 9000", "count": 8},
    },
    "commit_info": {
        "id": COMMIT,
        "time": "2024-03-04T12:00:00+01:00",
        "dirty": True,
        "branch": "(detached head)",
    },
    "benchmarks": [
        pytest_case(
            "a.py::test_sort[10-up]", 2.0, {"way": "up", "n": 10}, rounds=3, data=[1, 2, 6]
        ),
        pytest_case("b.py::test_sort[big]", 4.0, {"f": "UNSERIALIZABLE[<f at 0x7f>]"}, rounds=900),
        pytest_case("b.py::Kind::test_cut", 5.0, rounds=900, data=[9.0, "and so on"]),
    ],
    "datetime": "2024-03-05T08:00:00.5",
    "version": "4.0.0",
}


def google_row(name, time, unit="us", **more):
    return {"name": name, "iterations": 9, "real_time": time, "time_unit": unit, **more}


GOOGLE = {
    "context": {"date": "2024-03-05T08:00:00+00:00", "host_name": "builder-7", "num_cpus": 4},
    "benchmarks": [
        google_row("BM_copy/64/threads:2", 1.0, cpu_time=2.0, bytes_per_second=8e6, width=3),
        google_row("BM_copy/64/threads:2", 3.0, cpu_time=2.0, bytes_per_second=8e6, width=3),
        google_row("BM_copy/64/threads:2_mean", 2.0),
        google_row("BM_copy/64/threads:2_stddev", 1.4),
        google_row("BM_copy/64/threads:2_max", 3.0),
        {"name": "BM_copy_BigO", "big_o": "N", "real_coefficient": 1.0},
        google_row("BM_running_mean", 5.0, "ms"),
        google_row("BM_gpu", 0.0, error_occurred=True, error_message="no device"),
        google_row("BM_wide", 0.0, skipped=True, skip_message="no AVX"),
    ],
}
GOOGLE_CSV = """\
2024-03-05T08:00:00+00:00
Run on (4 X 2400 MHz CPU s)
Load Average: 0.10, 0.20, 0.30
name,iterations,real_time,cpu_time,time_unit,items_per_second,label,error_occurred,error_message
"BM_fill/8_mean",5,12.5,12.5,us,100,,,
"BM_fill/8_median",5,12.25,12,us,110,,,
"BM_fill/8_stddev",5,1.225,1,us,4,,,
"BM_fill/8_cv",5,0.1,0.08,,0.04,,,
"BM_gpu",,,,,,,true,"no ""device"", none"
"BM_fill_BigO",,1.5,1.5,N,,,,
"""
ASV = {
    "commit_hash": COMMIT,
    "date": 1709550000000,
    "params": {"machine": "builder-7", "cpu": "Chip 9000", "num_cpu": "8", "os": "Linux 6.1.0"},
    "python": "3.12",
    "requirements": {"numpy": "2.0", "six": ""},
    "result_columns": ["result", "params", "version", "started_at", "stats_q_25", "stats_q_75"],
    "results": {
        "a.time_sum": [
            [1.0, None, float("nan"), 4.0],
            [["10", "20"], ["'up'", "None"]],
            "v1",
            1.71e12,
        ],
        "a.peakmem_sum": [[2048], [], "v2", 1.71e12, [2000], [2100]],
        "a.track_rate": [[7.5]],
        "a.time_broken": [None, [["1", "2"]]],
    },
    "version": 2,
}
ASV_DEFINITIONS = {
    "a.time_sum": {"unit": "seconds", "param_names": ["n", "way"]},
    "a.track_rate": {"unit": "items per second"},
    "version": 2,
}
PYPERF = {
    "metadata": {"cpu_model_name": "Chip 9000", "cpu_count": 8, "platform": "macOS-14.1-arm64"}
    | {"hostname": "builder-7", "commit_id": COMMIT, "commit_branch": "dev", "name": "outer"},
    "benchmarks": [
        {"runs": [{"warmups": [[1, 99.0]]}, {"values": [1.0, 2.0]}, {"values": [3.0, 9.0]}]},
        {"metadata": {"name": "heap", "unit": "byte"}, "runs": [{"values": [4096]}]},
    ],
    "version": "1.0",
}
HYPERFINE = {
    "results": [
        {"command": "zip -1", "mean": 3.0, "times": [1.0, 2.0, 6.0], "exit_codes": [0, 0, 0]}
        | {"parameters": {"level": "1"}, "memory_usage_byte": [10, 20, 30]},
        {"command": "crash", "mean": 0.1, "stddev": None, "times": [0.1], "exit_codes": [None]},
    ]
}
GO = """\
goos: linux
pkg: example.org/one
cpu: Chip 9000
Unit text-bytes assume=exact
Unit wins better=higher
BenchmarkSort/n=10-8  100  20 ns/op  50.5 MB/s  16 B/op  2 allocs/op
BenchmarkSort/n=10-8  100  40 ns/op  50.5 MB/s  16 B/op  2 allocs/op
BenchmarkLoud-8  \tit prints this
BenchmarkLoud says 3 things
     100  1500 ns/op  700 text-bytes  3 wins
--- FAIL: BenchmarkBad/deep
    bad_test.go:9: no fixture
--- FAIL: BenchmarkBad
FAIL\texample.org/one\t1.0s
pkg: example.org/two
BenchmarkSort/n=10-8  100  7 ns/op  5000 allocs/op
--- SKIP: BenchmarkRare
ok  \texample.org/two\t1.0s
"""
CUSTOM = [
    {"name": "load", "unit": "Percent", "value": 50, "range": "4%", "extra": "a tooltip"},
    {"name": "start", "unit": "ms", "value": "2000.5", "range": "± 1,000"},
]


def entry(commit, day, tool, *benches):
    person = {"name": "dev", "email": "dev@example.com"}
    timestamp = f"2024-03-{day:02}T12:00:00+01:00"
    return {
        "commit": {"id": commit, "timestamp": timestamp, "author": person},
        "date": 1709640000000 + day * 86_400_000,
        "tool": tool,
        "benches": list(benches),
    }


def data_js(**entries):
    return f"window.BENCHMARK_DATA = {json.dumps({'lastUpdate': 1, 'entries': entries}, indent=1)}"


DATA_JS = data_js(
    python=[
        entry(
            COMMIT,
            4,
            "pytest",
            {"name": "fib", "value": 100, "unit": "iter/sec"} | {"range": "stddev: 0.001"},
        ),
        entry(LATER, 6, "pytest", {"name": "fib", "value": "79.0", "unit": "iter/sec"}),
    ],
    go=[entry(COMMIT, 5, "go", {"name": "BenchmarkA", "value": 5, "unit": "ns/op\t 2 B/op"})],
    own=[entry(COMMIT, 7, "customBiggerIsBetter", {"name": "free", "value": 3, "unit": "MiB"})],
)
PYTORCH = {
    "benchmark": {
        "name": "serving",
        "dtype": "bf16",
        "extra_info": {"job_id": 7, "is_dynamic": True, "config": '{"size": 4, "device_arn": "x"}'},
    },
    "model": {"name": "net", "backend": "inductor"},
    "metric": {"name": "latency(ms)", "benchmark_values": [1, 2, 9], "target_value": 0},
    "runners": [{"name": "builder-7", "cpu_info": "Chip 9000", "cpu_count": 8}],
    "head_sha": COMMIT,
    "head_branch": "refs/heads/dev",
    "timestamp": 1709550000,
}
PR_TIME = "loop, compile_time_instruction_count, 30850000000, 0.1\n\n\n\nsum,memory,12,0.1\n"
DYNAMO = """\
dev,name,batch_size,speedup,abs_latency,compilation_latency,dynamo_peak_mem,graph_breaks
cuda,net,8,1.5,100.0,30.5,2.5,3
cuda,net,8,2.5,300.0,30.5,2.5,3
cuda,bad,0,0.000000,0.000000,0,0,0
"""
TABLE = f"""\
name,value,unit,suite,commit,date
"parse, naïve",1234.5,µs,json,{COMMIT},2024-03-04
"parse, naïve",1236.5,µs,json,{COMMIT},2024-03-04
write,15000,ops/s,json,{LATER},2024-03-25
"""
# Written by Criterion 0.3.6 and by Rust's own libtest, and shortened.
CRITERION = """\
Benchmarking total 100: Analyzing
total 100               time:   [2.1640 µs 2.1840 µs 2.1981 µs]
                        change: [-3.0020% -1.4191% -0.2851%] (p = 0.06 > 0.05)
                        No change in performance detected.
Found 1 outliers among 10 measurements (10.00%)
  1 (10.00%) low mild

Benchmarking a steady sum with a very long name: Analyzing
a steady sum with a very long name
                        time:   [21.293 µs 21.400 µs 21.633 µs]
                        change: [+1.1503% +4.2262% +7.4068%] (p = 0.02 < 0.05)
                        Performance has regressed.
Found 1 outliers among 10 measurements (10.00%)
  1 (10.00%) high severe

Benchmarking sizes/steady/10: Analyzing
sizes/steady/10         time:   [253.98 ns 262.58 ns 268.79 ns]
                        thrpt:  [35.480 MiB/s 36.319 MiB/s 37.550 MiB/s]
                 change:
                        time:   [+6.2476% +8.2977% +10.645%] (p = 0.00 < 0.05)
                        thrpt:  [-9.6208% -7.6620% -5.8803%]
                        Performance has regressed.
"""
LIBTEST = """
running 3 tests
test unit ... ignored
test broken_one ... FAILED
test sum        ... bench:      22,475.85 ns/iter (+/- 610.73) = 355 MB/s

test result: FAILED. 0 passed; 1 failed; 1 ignored; 1 measured; 0 filtered out; finished in 2.20s
Gnuplot not found, using plotters backend
test total 100 ... bench:        2154 ns/iter (+/- 72)
"""


def jmh_metric(score, unit, *forks):
    return {"score": score, "scoreError": "NaN", "scoreUnit": unit, "rawData": list(forks)}


def jmh_entry(mode, primary, **more):
    about = {"jmhVersion": "1.37", "jdkVersion": "17.0.15", "vmName": "OpenJDK 64-Bit Server VM"}
    case = {"benchmark": "shop.Sums.fill", "mode": mode, "threads": 1, "params": {"n": "100"}}
    return about | case | {"primaryMetric": primary, "secondaryMetrics": {}} | more


# As JMH's JSONResultFormat.java lays it out. Neither JMH nor Bencher is among real/make.sh's tools.
JMH = [
    jmh_entry("thrpt", jmh_metric(20.0, "ops/us", [19.0, 19.5], [20.5, 21.0])),
    jmh_entry(
        "avgt",
        jmh_metric(0.05, "us/op", [0.05]),
        secondaryMetrics={
            "·gc.alloc.rate.norm": jmh_metric(816.0004, "B/op"),
            "gc.count": jmh_metric(7.0, "counts"),
        },
    ),
    jmh_entry("sample", {"score": 0.08, "scoreError": 0.01, "scoreUnit": "us/op"}, threads=4),
]
# As the schemas at bencher.dev/bmf.json and bencher.dev/v1/bmf.json describe it.
BMF = {
    "parse": {
        "latency": {"value": 200.0, "lower_value": 190.0, "upper_value": 210.0},
        "Throughput": {"value": 4.5},
    },
    "app": {"file-size": {"value": 4096}, "build-time": {"value": 12}, "warnings": {"value": 3}},
}
BMF_1 = {
    "parse": [
        {"parameters": {"n": n}, "measures": {"latency": {"mean": 9.0, "median": n / 2}}}
        for n in (8, 16)
    ]
}
EVERY = {
    "pytest-benchmark": PYTEST,
    "google-benchmark": GOOGLE,
    "google-benchmark csv": GOOGLE_CSV,
    "asv": ASV,
    "pyperf": PYPERF,
    "hyperfine": HYPERFINE,
    "go": GO,
    "cargo criterion": CRITERION,
    "cargo libtest": LIBTEST,
    "table json": CUSTOM,
    "github-action-benchmark": DATA_JS,
    "pytorch": PYTORCH,
    "pytorch-pr-time": PR_TIME,
    "pytorch-dynamo": DYNAMO,
    "table": TABLE,
    "jmh": JMH,
    "bencher 0": BMF,
    "bencher 1": BMF_1,
    "pytest-codspeed": json.loads(real("codspeed.json")),
    "go events": real("go.jsonl"),
    "google-benchmark printed": real("google-printed.txt"),
}


def runs_of(data, labels):
    return read_bytes(data, labels).plain_runs()


def import_file(database, data, labels):
    return store_runs(database, runs_of(data, labels)).runs
