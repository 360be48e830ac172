import gzip
from dataclasses import replace

import pytest

from speedgate.archive.records import Archive
from speedgate.cli.remote import Remote
from speedgate.model import DEFAULT_PROJECT, Refused
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels, RunFilter
from speedgate.runs.service import list_runs, read_run
from tests.importing import files
from tests.importing.files import COMMIT, EVERY, LATER, as_bytes, import_file
from tests.records import store_runs
from tests.support import only_sqlite

UNDATED = "name,value,unit\na,1,s\n"


def imported(database, file, **labels):
    return import_file(database, as_bytes(file), Labels.read(labels))


def ids(runs):
    return [run.id for run in runs]


def test_every_format_is_stored_whole_and_once_by_whichever_route(database, api):
    remote = Remote(api.url, None, DEFAULT_PROJECT)
    for file in EVERY.values():
        read = files.runs(file)
        first = store_runs(database, read)
        stored = [read_run(database, run.id, samples=True) for run in first.runs]
        assert [run.results for run in stored] == [run.results for run in read]
        assert [run.without_samples() for run in stored] == first.runs
        posted = api.http.post("/api/v1/imports", content=gzip.compress(as_bytes(file)))
        uploaded = remote.store(Archive(tuple(files.runs(file))))
        assert [run["id"] for run in posted.json()] == ids(uploaded.runs) == ids(stored)
        assert first.new == len(read)
        assert uploaded.new == 0
        assert posted.headers["Speedgate-New-Runs"] == "0"
        assert ids(imported(database, serialization.write_export(stored))) == ids(stored)


def test_a_history_that_has_grown_adds_only_its_new_runs(database):
    table = f"name,value,unit,commit\na,1,s,{COMMIT}\n"
    before = imported(database, table)
    grown = store_runs(database, files.runs(f"{table}a,1,s,{LATER}\n"))
    assert grown.new == 1
    assert grown.runs[0] == before[0]
    assert grown.runs[0].date < grown.runs[1].date


def test_the_same_content_elsewhere_in_history_is_another_run(database):
    places = [{}, {"commit": "one"}, {"commit": "two"}, {"branch": "dev"}, {"testbed": "box"}]
    places += [{"date": "2024-03-04"}, {"date": "2024-03-05"}, {"suite": "other"}]
    places += [{"commit": f"{number:040x}"} for number in (1, 2)]
    for _ in range(2):
        found = {imported(database, UNDATED, **labels)[0].id for labels in places}
        assert len(found) == len(list_runs(database, RunFilter(limit=100))) == len(places)


@pytest.mark.parametrize("spellings", [(COMMIT, COMMIT[:7]), (COMMIT[:9], COMMIT.upper())])
def test_short_and_long_ids_are_one_commit(database, spellings):
    first, again = (imported(database, UNDATED, commit=each)[0] for each in spellings)
    (other,) = imported(database, files.HYPERFINE, commit=spellings[1])
    assert again.id == first.id
    assert other.commit == COMMIT
    assert other.date == first.date


def test_a_late_result_takes_its_commits_date_within_its_project(database):
    (known,) = imported(database, files.PYTEST)
    (late,) = imported(database, files.GOOGLE, commit=COMMIT[:8])
    (elsewhere,) = imported(database.within("other"), files.GOOGLE, commit=COMMIT[:8])
    assert late.date == known.date != late.started == elsewhere.date


def test_another_base_changes_the_stored_run_and_adds_none(database):
    first, second = (imported(database, UNDATED, base=base)[0] for base in (COMMIT, LATER))
    assert second == replace(first, base=LATER)


@only_sqlite
def test_a_fault_on_the_last_line_stores_nothing(database, api):
    broken = files.TABLE + f"write,ops/s,json,{LATER},2024-03-25\n"
    with pytest.raises(Refused, match="line 5"):
        imported(database, broken)
    response = api.http.post("/api/v1/imports", content=broken)
    assert response.status_code == 422
    assert list_runs(database, RunFilter(limit=1)) == []
    assert "line 5: 'ops/s'" in response.json()["detail"]


@only_sqlite
def test_the_api_takes_the_options_and_a_large_upload_goes_in_parts(api, monkeypatch):
    options = {"unit": "ms", "decimal": "comma", "date_order": "dmy", "suite": "s"}
    table = "name;value;date\na;1.500;01/02/2024"
    (run,) = api.http.post("/api/v1/imports", content=table, params=options).json()
    assert run["date"][:10] == "2024-02-01"
    assert run["suites"] == ["s"]
    assert run["results"][0]["value"] == 1.5
    monkeypatch.setattr(serialization, "UPLOAD_VALUES", 250)
    history = files.runs(files.DATA_JS)
    uploaded = Remote(api.url, None, DEFAULT_PROJECT).store(Archive(tuple(history)))
    assert len(serialization.upload_groups(history)) == 2
    assert uploaded.new == 4
    assert ids(uploaded.runs) == [2, 3, 4, 5]


def test_a_file_that_states_no_direction_takes_that_of_its_history(database):
    bench = {"name": "a", "value": 3, "unit": "widgets"}
    imported(database, files.data_js(own=[files.entry(COMMIT, 4, "customBiggerIsBetter", bench)]))
    (run,) = imported(database, [bench], suite="own", commit=LATER)
    assert [each.direction for each in run.results] == ["higher"]
    assert run.environment == {}
