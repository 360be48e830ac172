import contextlib
import gzip
import json
import re
import tempfile
import time
from dataclasses import replace
from datetime import timedelta, timezone
from types import SimpleNamespace

import pytest

from speedgate.access import projects, tokens
from speedgate.access.model import Project, Scope
from speedgate.alerts import pins
from speedgate.alerts.queries import deliveries
from speedgate.alerts.schemas import Pin, Triage
from speedgate.alerts.service import triage_alert
from speedgate.archive import reading
from speedgate.archive.export import export
from speedgate.archive.storing import store_archive
from speedgate.cli import archive
from speedgate.cli.remote import Remote
from speedgate.db import Database
from speedgate.gate import service as gate
from speedgate.gate.acceptances import accept_regressions, list_acceptances
from speedgate.gate.schemas import AcceptancesPage, Decision
from speedgate.model import (
    DEFAULT_PROJECT,
    Entry,
    Imported,
    Policy,
    Profile,
    Profiler,
    Refused,
    RunStatus,
)
from speedgate.runs.queries import ending, results, runs
from speedgate.runs.schemas import Labels, RunFilter
from speedgate.runs.serialization import to_json
from speedgate.runs.service import list_runs, read_run
from tests.histories import examined, noisy, run_at, runs_of
from tests.importing.files import COMMIT, EVERY, as_bytes, import_file
from tests.records import run_of, store_runs, stored, timing, untimed
from tests.support import eventually, only_sqlite, serving

HISTORY = runs_of(
    known=noisy((1, 6), (1.3, 14)),
    dull=noisy((1, 9), (1.3, 11)),
    loud=noisy((1, 12), (1.3, 8)),
    fresh=noisy((1, 15), (1.3, 5)),
    back=noisy((1, 20)),
)


def measure(database, run):
    """As the harness stores a run: without a digest."""
    with database.write() as connection:
        run_id, _ = runs.insert(connection, replace(run, status=RunStatus.RUNNING))
        results.add(connection, replace(run, id=run_id), run.results)
        if run.status.over:
            ending.end(connection, run_id, run.status)
    return run_id


def furnish(database):
    """Some of everything that a project can hold."""
    known, dull, loud, _ = examined(database, HISTORY)
    triage_alert(database, known.id, Triage(action="acknowledge", reason='a "check" \u2028é'))
    triage_alert(database, dull.id, Triage(action="dismiss"))
    triage_alert(database, loud.id, Triage(action="mute", days=7, reason="flaky"))
    pins.pin(database, Pin(run=known.good.run))
    examined(database, runs_of(20, back=[1.5] * 3))
    examined(database, runs_of(23, back=[1.0] * 8))
    profile = Profile(profiler=Profiler.PYTHON, entries=(Entry(name="f", seconds=1, calls=2),))
    raw = {"samples": {"candidate": ((1.5, 1.6), (1.4,))}, "profiles": {"candidate": (profile,)}}
    first = measure(database, run_at(40, timing(2, "known", **raw), branch="pr", profile=True))
    gate.gate(database, first, Policy(threshold=0.1))
    accept_regressions(database, first, Decision(reason="worth it"))
    worse = measure(database, run_at(41, timing(4, "known"), branch="pr"))
    assert "accepted for run" in gate.gate(database, worse, Policy()).rows[0].message
    measure(database, replace(run_of(untimed("failed"), status=RunStatus.CANCELLED), done=0))
    measure(database, run_of(status=RunStatus.FAILED, testbed=None))
    late = run_at(42, timing(1, "zoned"), branch="pr")
    store_runs(database, [replace(late, date=late.date.astimezone(timezone(timedelta(hours=2))))])


def text_of(database):
    return "".join(export(database))


def content(text):
    document = json.loads(text)
    return document | {"runs": [run | {"id": 0} for run in document["runs"]]}


def take(store, text, **labels):
    with tempfile.NamedTemporaryFile() as file:
        file.write(text if isinstance(text, bytes) else text.encode())
        file.flush()
        with reading.read_paths([file.name], Labels.read(labels)) as parts:
            return [store(part).new for part in parts]


def into(database):
    return lambda part: store_archive(database, part)


def seen(database):
    """What a user reads, with each run's place in the project for its id."""
    ids = [run.id for run in list_runs(database, RunFilter(limit=200))][::-1]
    places = {str(run_id): at for at, run_id in enumerate(ids)}
    read = [
        [replace(read_run(database, each, samples=True), done=0) for each in ids],
        [gate.preview(database, each, Policy()) for each in ids[-5:]],
        [gate.stored_reports(database, each, 9) for each in ids[-5:]],
        [
            list_acceptances(database, AcceptancesPage(limit=9)),
            pins.list_pins(database),
            examined(database),
        ],
    ]
    text = re.sub(r'"(id|series|alert)": \d+', "", json.dumps(to_json(read), sort_keys=True))
    text = text.replace(f" --project {database.project}", "")
    return re.sub(r'("run": |for run |accept )(\d+)', lambda m: f"{m[1]}{places[m[2]]}", text)


@pytest.fixture(scope="module")
def sample(new_sqlite):
    with contextlib.closing(Database(new_sqlite())) as database:
        furnish(database)
        return text_of(database)


def test_a_project_comes_back_whole_and_only_once(database, monkeypatch):
    monkeypatch.setattr(reading, "PART_BYTES", 15_000)
    furnish(database)
    text, copy = text_of(database), database.within("copy")

    def with_passes_between(part):
        imported = store_archive(copy, part)
        examined(copy)
        return imported

    counts = take(with_passes_between, text)
    assert len(counts) > 3
    assert sum(counts) == 36
    assert seen(copy) == seen(database)
    states = [each.state for each in examined(copy)]
    assert states == ["acknowledged", "dismissed", "muted", "open", "closed"]
    with copy.read() as connection:
        assert not deliveries.unsent(connection)
    for project in (database, copy):
        assert sum(take(into(project), text)) == 0
        assert content(text_of(project)) == content(text)
    later = runs_of(50, back=[2.0] * 3)
    assert len(examined(copy, later)) == len(examined(database, later)) == 6


@only_sqlite
def test_every_tools_runs_come_back(database):
    for file in EVERY.values():
        import_file(database, as_bytes(file), Labels())
    text, copy = text_of(database), database.within("copy")
    assert take(into(database), text) == [0]
    take(into(copy), text)
    assert content(text_of(copy)) == content(text)


def test_it_is_one_moment_without_runs_under_way_or_other_projects(database):
    store_runs(database, HISTORY[:2])
    store_runs(database.within("other"), HISTORY[2:4])
    measure(database, run_of(timing(1), status=RunStatus.RUNNING))
    lines = export(database)
    start = next(lines)
    examined(database, HISTORY[4:])
    document = json.loads(start + "".join(lines))
    assert [run["id"] for run in document["runs"]] == [1, 2]
    assert document["alerts"] == []


@only_sqlite
def test_a_used_project_keeps_its_decisions_and_takes_the_rest(database, sample):
    known, *_ = examined(database, HISTORY[:18])
    triage_alert(database, known.id, Triage(action="dismiss", reason="ours"))
    (pinned,) = pins.pin(database, Pin(run=2))
    take(into(database), sample)
    assert [(each.state, each.reason) for each in examined(database)] == [
        ("dismissed", "ours"),
        ("dismissed", None),
        ("muted", "flaky"),
        ("open", None),
        ("closed", None),
    ]
    assert pins.list_pins(database) == [pinned]


@only_sqlite
def test_records_find_a_run_whose_commit_is_spelt_otherwise_here(database):
    source, table = database.within("source"), b"name,value,unit\na,1,s\n"
    (theirs,) = import_file(source, table, Labels(commit=COMMIT[:8]))
    (ours,) = import_file(database, table, Labels(commit=COMMIT))
    gate.gate(source, theirs.id, Policy())
    assert take(into(database), text_of(source)) == [0]
    assert [each.run for each in gate.stored_reports(database, ours.id, 9)] == [ours.id]


@only_sqlite
def test_runs_that_were_never_examined_are_so_after_the_import(database):
    store_runs(database, HISTORY)
    copy, moved = database.within("copy"), database.within("moved")
    take(into(copy), text_of(database))
    take(into(moved), text_of(database), testbed="new")
    assert len(examined(copy)) == len(examined(moved)) == 4
    assert {run.testbed for run in list_runs(moved, RunFilter(limit=99))} == {"new"}


def without(text, number):
    lines = text.splitlines(keepends=True)
    return "".join(lines[: number - 1] + lines[number:])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:5_000], r"cut short at line \d+, among its runs"),
        (lambda text: text.removesuffix("]}\n"), "cut short .* among its decisions"),
        (lambda text: gzip.compress(text.encode())[:-9], "gzip data is cut short"),
        (lambda text: text + text, "more follows the export's end"),
        (lambda text: without(text, 7), "a run that was changed or taken out"),
        (
            lambda text: text.replace('"finished"', '"running"', 1),
            r"^\S+: line 2: it is still running",
        ),
        (lambda text: text.replace("}]},\n", "},\n", 1), r"^\S+: line 2: cannot read it as JSON"),
        (lambda text: text.replace('"box","series"', '"x","series"'), "no run holds suite/"),
        (lambda text: text.replace('"triage":"open"', '"triage":"closed"'), "closes by itself"),
    ],
)
def test_a_damaged_export_is_refused_before_any_part_is_given(sample, damage, cause):
    with pytest.raises(Refused, match=cause):
        take(pytest.fail, damage(sample))


def test_labels_cannot_part_runs_from_their_records(sample):
    with pytest.raises(Refused, match="--branch would part"):
        take(pytest.fail, sample, branch="dev")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_shell_may_have_recoded_it(sample, encoding):
    data = sample.replace("\n", "\r\n").encode(encoding)
    parts = []
    take(lambda part: parts.append(part) or Imported([], 0), data)
    assert parts == reading.read_upload(sample.encode(), Labels()).parts


@only_sqlite
def test_reading_needs_a_read_token_and_decisions_an_admin(database, sample, monkeypatch):
    monkeypatch.setattr(reading, "PART_BYTES", 20_000)
    secret = {each: tokens.create_token(database, "ci", each).secret for each in Scope}
    with serving(database, require_auth=True) as service:
        reader, submitter, admin = (Remote(service.url, secret[s], DEFAULT_PROJECT) for s in Scope)
        with pytest.raises(Refused, match="scope admin, and yours has submit"):
            take(submitter.store, sample)
        headers = {"Authorization": f"Bearer {secret[Scope.SUBMIT]}"}
        lying = json.loads(sample) | {"needs_admin": False}
        assert service.http.post("/api/v1/imports", json=lying, headers=headers).status_code == 403
        assert not list_runs(database, RunFilter(limit=1))
        take(admin.store, sample)
        assert content("".join(reader.export())) == content(sample)
        harmless = lying | {"pins": [], "acceptances": [], "alerts": [], "decisions": []}
        assert service.http.post("/api/v1/imports", json=harmless, headers=headers).is_success
        with pytest.raises(Refused, match="needs a read token"):
            next(Remote(service.url, None, DEFAULT_PROJECT).export())


@only_sqlite
def test_readers_who_leave_do_not_use_up_the_service(database, api, monkeypatch):
    projects.create_project(database, Project(name="big"))
    monkeypatch.setattr(
        "speedgate.api.archive.export_lines",
        lambda _: (time.sleep(0.01) or "x" for _ in iter(int, 1)),
    )
    with contextlib.ExitStack() as stack:
        answers = [stack.enter_context(api.http.stream("GET", "/api/v1/export")) for _ in range(3)]
        assert [each.status_code for each in answers] == [200, 200, 429]
    monkeypatch.undo()
    assert eventually(lambda: api.http.get("/projects/big/api/v1/export").is_success, 10)


ODD = [None, -1.79e308, 5e-324, 10**400, float("nan"), "\0", "\ud800"]


@only_sqlite
def test_an_uploaded_report_is_refused_or_shown(database, api, sample):
    document = json.loads(sample)
    (run,) = api.http.post("/api/v1/imports", json=document["runs"][31]).json()
    record = document["reports"][1]
    report, row = record["report"], record["report"]["rows"][0]
    changes = [(report, "run"), (report, "summary"), (row, "base"), (row, "low")]
    changes += [(row["accepted"], "speedup"), (report["policy"], "threshold")]
    answers = []
    for owner, key in changes:
        kept = owner[key]
        for owner[key] in ODD:
            record["created"] = f"2030-01-01T00:00:00.{len(answers):06}Z"
            upload = {"format": "speedgate", "version": 1, "runs": [], "reports": [record]}
            answers.append(api.http.post("/api/v1/imports", content=json.dumps(upload)).status_code)
            if answers[-1] == 200:
                assert api.http.get(f"/runs/{run['id']}").status_code == 200
        owner[key] = kept
    assert set(answers) == {200, 422}
    assert len(api.http.get(f"/api/v1/runs/{run['id']}/gates").json()) > 1


def test_the_commands_move_a_project(sandbox, sample):
    sandbox.write("sample.json", sample)
    listed = sandbox.json("import", "sample.json")
    assert len(listed) == 36
    assert len(listed[0]["results"]) == 5
    done = sandbox.cli("export", "out/all.json.gz", "--json")
    assert "Runs under way and tokens are left out" in done.stderr
    assert json.loads(done.stdout)["alerts"] == 5
    (written,) = (sandbox.folder / "out").iterdir()
    assert gzip.decompress(written.read_bytes()).decode() == sample


def test_only_a_whole_export_reaches_its_file_or_standard_output(
    sample, tmp_path, monkeypatch, capsys
):
    def exported(text, path):
        lines = (line for line in text.splitlines(keepends=True))
        monkeypatch.setattr(archive, "connect", lambda _: SimpleNamespace(export=lambda: lines))
        archive.export(path, as_json=True)

    earlier = tmp_path / "all.json"
    earlier.write_text("earlier")
    for path in (str(earlier), "-"):
        with pytest.raises(Refused, match="cut short"):
            exported(sample[:-99], path)
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"
    exported(sample, "-")
    assert capsys.readouterr().out == sample


@only_sqlite
@pytest.mark.parametrize("source", ["default", "first"])
@pytest.mark.parametrize(("target", "option"), [("default", ""), ("second", " --project second")])
def test_a_reports_advice_names_its_new_run_and_project(database, source, target, option):
    with contextlib.closing(Database.in_file(database.file.with_name("old.db"))) as old:
        stored(old.within("elsewhere"), timing(1))
        origin = old.within(source)
        stored(origin, timing(1))
        gate.gate(origin, stored(origin, timing(2), branch="topic"), Policy())
        take(into(database.within(target)), text_of(origin))
    (report,) = gate.stored_reports(database.within(target), 2, 1)
    assert report.next_step.endswith(f'speedgate accept 2{option} --reason "WHY"')
