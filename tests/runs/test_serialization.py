import json
from dataclasses import replace

import pytest

from speedgate.model import Refused, RunStatus, Status
from speedgate.runs.schemas import Labels
from speedgate.runs.serialization import MAX_BYTES, to_json, write_export
from tests.importing.files import runs_of
from tests.records import run_of, timing

RUN = run_of(timing(1.0, "naïve", baseline=2.0))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_run_printed_as_json_reads_back_however_the_shell_saved_it(encoding):
    text = json.dumps(to_json(RUN), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert runs_of(text.encode(encoding), Labels()) == [RUN]


def export(*results, **fields):
    return write_export([run_of(*results, **fields)])


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"", "it is empty"),
        (b"[" * 100_000, "nested past the limit of 200"),
        (write_export([RUN])[:-9], "line 1 column"),
        (b'{"runs": []}', "in no format"),
        (b'{"format": "speedgate", "version": 2, "runs": []}', "version"),
        (b" " * (MAX_BYTES + 1), "64 MiB"),
        (export(timing(1.0), timing(2.0)), "occurs twice"),
        (export(timing(-1.0)), "not a positive number"),
        (export(timing(1.0, baseline=50, status=Status.INCORRECT)), "only then"),
        (export(timing(1.0, rsd=0.25)).replace(b"0.25", b"Infinity"), "infinity"),
        (export(timing(1.0, "a\0b")), "NUL"),
        (export(timing(1e61, unit="bytes")), "beyond 1e60"),
        (export(status=RunStatus.RUNNING), "still running"),
        (export(timing(1.0), testbed=None), "no testbed"),
        (write_export([replace(RUN, date=RUN.date.replace(tzinfo=None))]), "time zone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_the_cause(data, says):
    with pytest.raises(Refused, match=says):
        runs_of(data, Labels())
