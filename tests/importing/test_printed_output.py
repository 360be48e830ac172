"""What a benchmark prints must neither replace its result nor hide it."""

import pytest

from speedgate.child.naming import pytest_id, pytest_params
from speedgate.model import Refused
from tests.importing import files
from tests.importing.files import COMMIT, notes, real, runs, values

HEADER = "goos: linux\npkg: shop\ncpu: Chip\n"
END = "PASS\nok  \tshop\t1.0s\n"
NAME, FIGURES = "BenchmarkA-2   \t", "     100\t       900 ns/op"


def go(body):
    return f"{HEADER}{body}\nBenchmarkZ-2   \t     100\t         5 ns/op\n{END}"


@pytest.mark.parametrize(
    "body",
    [
        f"{NAME}starting\nBenchmarking the cache\n{FIGURES}",
        f"{NAME}starting\nBenchmarkB is next\n{FIGURES}",
        f"{NAME}starting\n200 1500.5 req/s\n{FIGURES}",
        f"{NAME}starting\nok 200\nPASS\nFAIL\n{FIGURES}",
        f"{NAME}{FIGURES}done",
        f"{NAME}{FIGURES}2026/01/02 10:00:00 closed",
    ],
)
def test_go_keeps_its_result_amid_printed_lines(body):
    assert values(go(body)) == pytest.approx({"BenchmarkA": 900e-9, "BenchmarkZ": 5e-9})
    assert runs(go(body))[0].status == "finished"


@pytest.mark.parametrize(
    "text",
    [
        go(f"{NAME}starting"),
        "".join(real("go.jsonl").splitlines(keepends=True)[:-3]),
        f"{files.CRITERION}\nBenchmarking next\n",
    ],
)
def test_a_benchmark_that_began_and_has_no_result_fails_the_run(text):
    assert {run.status for run in runs(text)} == {"failed"}


def test_google_benchmarks_csv_is_refused_if_it_ends_in_a_row():
    with pytest.raises(Refused, match="ends in the middle of a row"):
        runs(f'{files.GOOGLE_CSV}"BM_last",5,12')


@pytest.mark.parametrize("order", ["AABBAA", "BBAAAA"])
def test_go_benchmarks_of_one_name_stay_apart_under_count(order):
    lines = "".join(f"Benchmark{name}-2   \t{FIGURES}\n" for name in order)
    assert set(values(HEADER + lines + END)) == {
        *("BenchmarkA", "BenchmarkA[duplicate=2]", "BenchmarkB")
    }


def test_data_js_keeps_go_benchmarks_apart_by_their_procs():
    benches = [
        {"name": "BenchmarkA", "value": n, "unit": "ns/op", "extra": f"9 times\n{n} procs"}
        for n in (2, 4)
    ]
    history = files.data_js(go=[files.entry(COMMIT, 4, "go", *benches)])
    assert set(values(history)) == {"BenchmarkA[procs=2]", "BenchmarkA[procs=4]"}


def test_one_odd_figure_leaves_the_rest_and_is_quoted():
    text = go(f"{NAME}{FIGURES}\t n/a hits/op")
    assert values(text)["BenchmarkA"] == pytest.approx(900e-9)
    assert "'n/a'" in notes(text)


def test_a_log_line_of_broken_json_is_passed_over():
    whole = files.as_bytes(files.HYPERFINE).decode()
    assert values(f'{{"level": "info", oops\n{whole}') == values(whole)


def test_a_prefix_that_most_lines_share_is_taken_off():
    text = go(NAME + FIGURES)
    prefixed = "".join(f"[bench {n}] {line}\n" for n, line in enumerate(text.splitlines()))
    assert values(prefixed) == values(text)
    assert "without prefixes like '[bench 0] '" in notes(prefixed)


@pytest.mark.parametrize(
    ("given", "label", "params"),
    [
        ({"n": 1, "seed": 1}, "1", {"n": 1}),
        ({"n": 1, "way": "a-1"}, "a-1-1", {"way": "a-1", "n": 1}),
        ({"n": 1, "f": len}, "len-1", {"n": 1, "id": "len-1"}),
    ],
)
def test_each_part_of_a_pytest_id_stands_for_one_parameter(given, label, params):
    assert pytest_params(given, label) == params
    assert pytest_id(params) == label
