"""Each reader on what its tool really wrote. The figures are looked up in the files themselves."""

import json
import re
import shutil
import statistics

import pytest

from speedgate.importing.files import read_all
from speedgate.model import Refused
from speedgate.runs.schemas import Labels
from tests.importing import files
from tests.importing.files import WRITTEN, notes, real, results, runs, values


def in_folder(folder):
    return [run for file in read_all([str(folder)], Labels()) for run in file.plain_runs()]


def nanoseconds(pattern, name):
    found = re.findall(pattern, real(name))
    return [pytest.approx(float(each.replace(",", "")) * 1e-9, rel=1e-6, abs=0) for each in found]


@pytest.mark.parametrize("name", ["go.txt", "go.jsonl"])
def test_go_loses_nothing_to_what_its_benchmarks_print(name):
    (run,) = runs(real(name))
    times = [each for each in run.results if each.metric == "time" and each.status == "ok"]
    assert run.status == "finished"
    assert "2 threads" in run.testbed
    assert "port" not in run.environment
    assert not any(each.status.broken for each in run.results)
    assert [each.label for each in times] == [
        "BenchmarkFill[n=64]",
        "BenchmarkFill/Put-16",
        "BenchmarkLoud",
        "BenchmarkRatio",
    ]
    samples = [one for each in times for one in each.samples["candidate"][0]]
    assert samples == nanoseconds(r"([\d.]+) ns/op", name)
    assert "BenchmarkRatio has the value inf (hits/miss)" in notes(real(name))


def test_go_on_one_core_has_no_suffix():
    assert [each for each in values(real("go-one-core.txt")) if "(" not in each] == [
        "BenchmarkFill[n=64]",
        "BenchmarkFill/Put-16",
    ]


def test_go_reports_a_failure_and_a_panic():
    found = results(real("go-crash.txt"))
    assert found["BenchmarkFine"].status == "ok"
    assert found["BenchmarkWrong"].message.endswith("no fixture")
    assert found["(package)"].message == "panic: out of stock"


def test_google_benchmark_gives_the_same_cases_on_standard_output_and_in_its_file():
    (saved,), (printed,), (table,) = (
        runs(real(name)) for name in ("google.json", "google-printed.txt", "google-printed.csv")
    )
    assert printed.results == saved.results
    assert [each.title for each in table.results] == [each.title for each in saved.results]
    assert re.fullmatch(r"\d+ threads?, caches [\dKM/]+", saved.testbed)
    assert table.testbed == saved.testbed
    rows = json.loads(real("google.json"))["benchmarks"]
    twins = [row["real_time"] * 1e-9 for row in rows if row.get("aggregate_name") == "median"]
    found = values(real("google.json"))
    assert [
        found["BM_Twin[arg1=8,repeats=2]"],
        found["BM_Twin[arg1=8,repeats=2,duplicate=2]"],
    ] == pytest.approx(twins, rel=1e-6, abs=0)


def test_google_benchmarks_rows_in_data_js_continue_into_its_file():
    benches = [
        {"name": row["name"], "unit": f"{row.get('time_unit', 'undefined')}/iter"}
        | ({"value": row["real_time"]} if "real_time" in row else {})
        for row in json.loads(real("google.json"))["benchmarks"]
    ]
    history = files.data_js(cpp=[files.entry(files.COMMIT, 4, "googlecpp", *benches)])
    own = values(real("google.json"))
    assert values(history) == {name: own[name] for name in own if "(cpu_time)" not in name}


def test_hyperfines_memory_is_that_of_the_largest_earlier_command():
    large, small = json.loads(real("hyperfine.json"))["results"]
    assert min(small["memory_usage_byte"]) == max(large["memory_usage_byte"])
    assert list(values(real("hyperfine.json")).values()) == [large["median"], small["median"]]
    assert "memory is left out" in notes(real("hyperfine.json"))


def test_criterions_folder_and_its_text_give_the_same_series():
    (run,) = in_folder(WRITTEN / "criterion")
    printed = values(real("criterion.txt"))
    assert {each.name: each.value for each in run.results} == pytest.approx(printed, 1e-4, 0)
    assert list(printed) == ["a total with a very long name", "sizes/total/10"]
    assert all(each.low < each.value < each.high for each in run.results)
    bencher = values(real("criterion-bencher.txt"))
    assert list(bencher) == list(printed)
    assert list(bencher.values()) == nanoseconds(r"(\d+) ns/iter", "criterion-bencher.txt")


def test_criterions_reports_and_earlier_runs_are_passed_over_without_a_note(tmp_path, capsys):
    folder = shutil.copytree(WRITTEN / "criterion", tmp_path / "criterion")
    (folder / "report").mkdir()
    (folder / "report" / "index.html").write_text("<html>")
    assert [len(run.results) for run in in_folder(folder)] == [2]
    assert not capsys.readouterr().err
    with pytest.raises(Refused, match=r"benchmark\.json is not beside it"):
        runs(real("criterion/sizes/total/10/new/estimates.json"))


def test_libtests_benchmarks_of_one_name_in_two_programs_stay_apart():
    found = values(real("libtest.txt"))
    assert list(found) == ["total", "total[duplicate=2]"]
    assert list(found.values()) == nanoseconds(r"([\d,.]+) ns/iter", "libtest.txt")
    assert list(values(real("libtest.txt") * 2)) == list(found)


def test_pytest_benchmark_and_codspeed_name_a_case_by_its_id():
    medians = [
        each["stats"]["median"] for each in json.loads(real("pytest-benchmark.json"))["benchmarks"]
    ]
    assert values(real("pytest-benchmark.json")) == dict(
        zip(["test_sum[n=10]", "test_get[id=local]"], medians, strict=True)
    )
    (run,) = runs(real("codspeed.json"))
    assert re.fullmatch(r"\w+, Linux, CPython 3\.\d+", run.testbed)
    assert [each.case_id for each in run.results] == [
        "bench_sums.py/test_sum[id=10]",
        "bench_sums.py/test_get[id=local]",
    ]
    assert [each.value for each in run.results] == nanoseconds(
        r'"median_ns": ([\d.]+)', "codspeed.json"
    )


def test_codspeeds_simulation_has_no_figures_and_says_so():
    with pytest.raises(Refused, match="walltime"):
        runs({"creator": {"name": "pytest-codspeed"}, "instrument": {"type": "simulation"}})


def test_pyperf():
    (run,) = runs(real("pyperf.json"))
    processes = json.loads(real("pyperf.json"))["benchmarks"][0]["runs"]
    assert re.search(r", CPython 3\.\d+$", run.testbed)
    assert run.results[0].value == statistics.median(v for p in processes for v in p["values"])


def test_asvs_environments_are_separate_suites():
    found = in_folder(WRITTEN / "asv")
    assert len({run.suites for run in found}) == len(found) == 2
    assert [each.label for each in found[0].results] == [
        "sums.time_sum[n=10]",
        "sums.time_sum[n=1000]",
    ]


def test_jmh():
    (run,) = runs(files.JMH)
    rate, time, memory, sampled = run.results
    assert run.testbed == "OpenJDK 17"
    assert (rate.title, rate.value) == ("jmh/shop.Sums.fill[n=100] (throughput)", 20e6)
    assert rate.direction == "higher"
    assert rate.low < 19e6 < 21e6 < rate.high
    assert (time.key, time.value, time.counters) == (rate.key, 0.05 / 1e6, {"gc.count": 7})
    assert (memory.key, memory.metric, memory.value) == (rate.key, "memory", 816)
    assert sampled.params == {"n": 100, "threads": 4, "mode": "sample"}
    assert sampled.high == pytest.approx(9e-8, rel=1e-6, abs=0)


def test_bencher():
    assert values(files.BMF) == {
        "parse": 2e-7,
        "parse (throughput)": 4.5,
        "app (file-size)": 4096,
        "app (build-time)": 12,
        "app (warnings)": 3,
    }
    assert results(files.BMF)["parse"].high == pytest.approx(2.1e-7, rel=1e-6, abs=0)
    assert values(files.BMF_1) == {"parse[n=8]": 4e-9, "parse[n=16]": 8e-9}
