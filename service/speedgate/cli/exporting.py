"""speedgate export"""

import contextlib
import gzip
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Annotated

from typer import Argument

from speedgate.cli import options
from speedgate.cli.backends import connect
from speedgate.model import Refused

TOLD = ("runs", "reports", "acceptances", "pins", "alerts")


def export(
    path: Annotated[
        str, Argument(metavar="[FILE]", help="Compressed if it ends in .gz; - is stdout.")
    ] = "-",
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Write out a project's runs, reports, acceptances, pins and alerts, for `import`."""
    from speedgate.cli import files, output
    from speedgate.report.figures import count

    lines = connect(server).export()
    try:
        with contextlib.closing(lines), _whole(path) as file:
            if path.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    counts = _copy(lines, packed)
            else:
                counts = _copy(lines, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refused(
            f"cannot write {'the export' if path == '-' else path}: {error.strerror}"
        ) from None
    held = [count(counts[name], name[:-1]) for name in TOLD if counts[name] or name == "runs"]
    files.tell(f"Exported {', '.join(held)}. Runs under way and tokens are left out.")
    if as_json and path != "-":
        output.print_text(output.json_text({"file": path} | {name: counts[name] for name in TOLD}))


def _copy(lines: Iterable[str], file: IO[bytes] | gzip.GzipFile) -> Counter[str]:
    """Count the records on the way, and refuse an export that is not whole."""
    from speedgate.cli.files import tell
    from speedgate.formats.lines import read_lines
    from speedgate.formats.readers.streamed import fits

    def written() -> Iterator[str]:
        for line in lines:
            file.write(line.encode())
            yield line

    counts: Counter[str] = Counter()
    for number, section, text in read_lines(written()):
        counts[section] += 1
        if not fits(text):
            tell(
                f"warning: line {number} alone exceeds the limits of `import`, which will refuse it"
            )
    return counts


@contextlib.contextmanager
def _whole(path: str) -> Iterator[IO[bytes]]:
    """A file whose content reaches the path only once it is complete."""
    target = Path(path)
    if path == "-" or (target.exists() and not target.is_file()):  # Such as a pipe.
        with contextlib.ExitStack() as stack:
            outlet = sys.stdout.buffer if path == "-" else stack.enter_context(target.open("wb"))
            spool = stack.enter_context(tempfile.TemporaryFile())
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, outlet)
            outlet.flush()
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".speedgate-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
