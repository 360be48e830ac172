from datetime import UTC, datetime

import pytest

from speedgate.importing.result_file import read_bytes
from speedgate.model import Refused
from speedgate.runs.schemas import Labels
from tests.importing.files import COMMIT, results, runs, values

CLEAN = "name,value,unit\nparse it,1234.5,ms\nwrite,0.25,s\n"
EXPECTED = {"parse it": 1.2345, "write": 0.25}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "name;value;unit\nparse it;1.234,5;ms\nwrite;0,25;s",
        "name\tvalue\tunit\nparse it\t1\u202f234,5\tms\nwrite\t2,5E-1\ts",
        'name,value,unit\nparse it,"1,234.5",ms\n"write"," .25 ","s"',
        "sep=;\nname;value;unit\nparse it;1'234.5;ms\nwrite;0.25;s",
        "Results, March\n,,\n\n Unit , NAME , Value ,\n MS , parse\u00a0it , 1234.5 ,\n\n"
        "s,write,0.25\n,,",
        "#TYPE Object\n,name,value,unit,note\n,parse it,1234.5,ms,fine\n,write,0.25,s,\n\nChecked",
        CLEAN + "Total,1234.75,\n",
        CLEAN + "Exported on Monday\n",
        "name,value,unit\nparse it,1234.5,ms\n# then\nname,value,unit\nwrite,0.25,s",
        "```\n| name | value | unit |\n|---|--:|---|\n| parse it | 1234.5 | ms |\n"
        "| write | .25 | s |\n```",
        "Benchmark,Time (ms)\nparse it,1234.5\nwrite,250",
        "name,value\nparse it,1234.5 ms\nwrite,0.25s",
        '{"rows": [{"Name": "parse it", "Value": "1234,5", "Unit": "ms"},\n'
        '{"Name": "write", "Value": "0,25", "Unit": "s"}]}',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert values(text) == EXPECTED


@pytest.mark.parametrize(
    ("unit", "normal", "value", "direction"),
    [
        ("ns/op", "s", 2e-9, "lower"),
        ("μs", "s", 2e-6, "lower"),
        ("Microseconds", "s", 2e-6, "lower"),
        ("min", "s", 120, "lower"),
        ("ms/token", "s/token", 2e-3, "lower"),
        ("KiB", "bytes", 2048, "lower"),
        ("Megabytes", "bytes", 2e6, "lower"),
        ("GB/sec", "bytes/s", 2e9, "higher"),
        ("Mb/s", "bits/s", 2e6, "higher"),
        ("iter/sec", "ops/s", 2, "higher"),
        ("ops/ms", "ops/s", 2000, "higher"),
        ("Requests per second", "req/s", 2, "higher"),
        ("errors/s", "errors/s", 2, "lower"),
        ("GFLOPS", "GFLOPS", 2, "higher"),
        ("widgets", "widgets", 2, "lower"),
    ],
)
def test_units_are_normalised_and_know_what_is_better(unit, normal, value, direction):
    (result,) = results(f"name,value,unit\na,2,{unit}").values()
    assert result.unit == normal
    assert result.value == value
    assert result.direction == direction
    assert (result.metric == "time") == (normal == "s")


def test_repeated_names_are_samples_and_no_failure_is_a_timing():
    rows = "a,990,ns\na,1.1,us\na,N/A,ns\na,2,us\nb,,\nc,NaN,s\nd,1,s\nd,timeout,s\ne,0,s"
    found = results(f"name,value,unit\n{rows}")
    assert found["a"].value == pytest.approx(1.1e-6)
    assert found["a"].samples == {"candidate": (pytest.approx((990e-9, 1.1e-6, 2e-6)),)}
    assert [found[name].status for name in "bcde"] == ["skipped", "skipped", "failed", "ok"]


@pytest.mark.parametrize(
    ("word", "status"),
    [
        ("Passed", "ok"),
        ("", "ok"),
        ("TIMED_OUT", "failed"),
        ("OOM", "failed"),
        ("not run", "skipped"),
    ],
)
def test_a_status_outranks_the_value_beside_it(word, status):
    result = results(f"name,value,unit,status\na,3,s,{word}")["a"]
    assert result.status == status
    assert result.value == (3 if status == "ok" else None)


def test_optional_columns():
    text = (
        "name,value,unit,metric,direction,params,branch,testbed\n"
        'a,-3,points,margin,Higher is better,"n=10,way=up",dev,box'
    )
    (run,) = runs(text)
    (result,) = run.results
    assert run.branch == "dev"
    assert run.testbed == "box"
    assert result.params == {"n": 10, "way": "up"}
    assert result.metric == "margin"
    assert result.value == -3
    assert result.direction == "higher"


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("new,2,s,6", "baseline"),
        ("new,6,ops/s,2", "baseline"),
        ("new,2,s,\nnew,6000,ms,stock\nnew,9,s,slow", "stock"),
        ("new,2,s,old\nold,6,s,", "old"),
    ],
)
def test_a_baseline_is_a_value_or_a_variant_or_another_row(rows, name):
    headline = runs(f"name,value,unit,baseline\n{rows}")[0].results[0].headline
    assert headline.name == name
    assert headline.speedup == 3


def dates(*texts, **labels):
    rows = "".join(f"a;1;s;{text}\n" for text in texts)
    return [run.date for run in runs(f"name;value;unit;date\n{rows}", **labels)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25T14:30:00Z",
        "2024-03-25 15:30+01:00",
        "2024/3/25 14:30",
        "25.03.2024 14:30:00",
        "25/Mar/2024:15:30:00 +0100",
        "25/03/24 14:30 UTC",
        "3/25/2024 2:30 PM",
        "25-Mar-2024 14:30",
        "March 25th, 2024 at 2:30pm",
        "Mon Mar 25 09:30:00 2024 -0500",
        "Mon, 25 Mar 2024 14:30:00 GMT",
        "2024-03-25 15:30:00 +0100 CET",
        "2024-03-25 15:30 GMT+1",
        "1711377000",
        "1711377000000",
        "45376,6041666667",
    ],
)
def test_dates_as_people_write_them(text):
    assert dates(text) == [datetime(2024, 3, 25, 14, 30, tzinfo=UTC)]


def test_the_whole_column_decides_its_conventions_and_options_end_any_doubt():
    assert [each.month for each in dates("01/02/2024", "01/13/2024")] == [1, 1]
    assert [each.month for each in dates("01/02/2024", "13/01/2024")] == [2, 1]
    assert dates("01/02/2024", date_order="dmy") == dates("01.02.2024") == dates("2024-02-01")
    assert [each.month for each in dates("06.03.2024", "3/13/2024")] == [3, 3]
    assert values("name;value;unit\na;1.234;s\nb;0,5;s")["a"] == 1234
    assert values("name;value;unit\na;1.234;s\nb;0.5;s")["a"] == 1.234
    assert values("name;value;unit\na;1.234;s", decimal="comma")["a"] == 1234
    assert values("name,value\na,2", unit="ms")["a"] == 0.002


def test_what_is_assumed_is_said():
    notes = read_bytes(b"name;value;unit;size\na;1,234;widgets;3\n\nBye", Labels()).notes
    for word, note in zip(("line 4", "size", "--decimal", "--direction"), notes, strict=True):
        assert word in note


def test_rows_of_one_commit_and_day_are_one_run():
    stamps = ("2024-03-04 10:00", "2024-03-04 10:05", "2024-03-05 10:00")
    rows = "".join(f"case {n},1,s,{COMMIT.upper()},{stamp}\n" for n, stamp in enumerate(stamps))
    found = runs(f"name,value,unit,commit,date\n{rows}")
    assert [(run.commit, run.done) for run in found] == [(COMMIT, 2), (COMMIT, 1)]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("name;value;unit\na;1.234;s", "line 2: '1.234' may .* --decimal"),
        ('name,value,unit\na,"1,234",s', "line 2: '1,234' may .* --decimal"),
        ("name;value;unit\na;1.5;s\nb;2,5;s", "line 3: '2,5' .* line 2 has '1.5'"),
        ("name,value,unit\na,1,5,s", "line 2: it has 4 cells"),
        ("Title\n\nname,value,unit\na,about 2,s", "line 4: 'about 2' is not a number"),
        ("name,value,unit\na,1e999,s", "line 2: .* no finite number"),
        ("name,value,unit\na,-1,s", "line 2: .* negative"),
        ("name,value\na,1", "line 2: .* --unit"),
        (CLEAN + "cut sh", "line 4: .* cut short"),
        (CLEAN + '"open,1,s\nb,2,s\n', "line 4: a quote is never closed"),
        (CLEAN + "read it;2;ms\n", "line 4: its cells are divided by ';'"),
        (CLEAN + "\nread\t2\tms\n", "line 5: its cells are divided by"),
        ("name,value,unit,note\na,1,5,ms", "line 2: its unit is the number 5"),
        ("name,value,unit,status\na,1,s,flaky", "line 2: 'flaky' is not a status"),
        (
            '[{"name": "a", "value": "1,5", "unit": "s"}, {"name": "b", "value": 1.234}]',
            "entry 2: .* write all numbers one way",
        ),
        (CLEAN + ",1,s", "line 4: .* no name"),
        ("name,value,value,unit\na,1,2,s", "line 1: there are two columns 'value'"),
        ("name,speed,unit\na,1,s", "line 1: the table has no column 'value'"),
        ("name,value,unit,metric\na,1,s,m\na,1,MB,m", "line 3: a is in 'MB', but in 's' at line 2"),
        ("name,value,unit,direction\na,1,s,sideways", "line 2: 'sideways' is not a direction"),
        ("name,value,unit,direction\na,1,s,up\na,1,s,down", "line 3: a has another direction"),
        ("name,value,unit,baseline\na,1,s,stock", "line 2: a has only baselines"),
        ("name,value,unit,commit\na,1,s,abc\nb,1,s,", "line 3: it has no commit"),
        ("name,value,unit,commit\na,1,s,1.23E+45", "line 2: a spreadsheet"),
        ("name,value,unit,date\na,1,s,01/02/2024", "line 2: '01/02/2024' may .* --date-order"),
        ("name,value,unit,date\na,1,s,13/01/2024\na,1,s,01/13/2024", "line 3: .* order dmy"),
        ("name,value,unit,date\na,1,s,2024-03-25 14:30 PST", "line 2: .* is not a date"),
        ('[{"name": "a", "value": 1, "unit": "s"}, {"name": "b"}]', "entry 2: it has no value"),
    ],
)
def test_a_table_in_doubt_is_refused_with_its_line(text, says):
    with pytest.raises(Refused, match=says):
        runs(text)


@pytest.mark.parametrize(
    "date", ["March 2024", "5 March", "20241305", "240305", "1.2.3", "2024-03-25 14:30 CST"]
)
def test_a_date_that_would_have_to_be_guessed_is_refused(date):
    with pytest.raises(Refused, match="is not a date"):
        read_bytes(f"name,value,unit,date\na,1,s,{date}".encode(), Labels())


def test_a_file_that_is_not_utf_8_is_read_as_windows_1252_with_a_note():
    file = read_bytes("name,value,unit\ncafé,1,µs".encode("cp1252"), Labels())
    assert [each.name for each in file.drafts[0].results] == ["café"]
    assert file.notes == ["read as Windows-1252. If names look wrong, save it as UTF-8"]


def test_a_date_that_begins_with_its_year_has_the_month_next_wherever_the_time_stands():
    file = read_bytes(b"name,value,unit,date\na,1,s,14:03 2024/03/05", Labels())
    assert file.plain_runs()[0].date == datetime(2024, 3, 5, 14, 3, tzinfo=UTC)
