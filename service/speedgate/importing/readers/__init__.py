"""One module for each tool's format. docs/formats.md says what is taken from each.

A reader takes a `Source`. It returns the file's batches of records, or None if the file is in
another format. The first reader that recognises a file reads it.
"""

from collections.abc import Callable

from speedgate.importing.parsing.source import Source
from speedgate.importing.readers import (
    asv,
    bencher,
    cargo_bench,
    codspeed,
    criterion,
    data_js,
    dynamo,
    go,
    google_benchmark,
    hyperfine,
    jmh,
    pr_time,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    table,
)
from speedgate.importing.records import Batch

READERS: tuple[Callable[[Source], list[Batch] | None], ...] = (
    data_js.read,
    go.read_events,
    codspeed.read,
    pytest_benchmark.read,
    pyperf.read,
    google_benchmark.read_json,
    asv.read,
    hyperfine.read,
    jmh.read,
    criterion.read,
    bencher.read,
    pytorch_v3.read,
    google_benchmark.read_printed,
    google_benchmark.read_csv,
    dynamo.read,
    table.read,
    go.read_text,
    cargo_bench.read,
    pr_time.read,
)
