"""The layout of an export: one JSON document, with one run or record on each line."""

import json
from collections.abc import Iterable, Iterator, Mapping

from speedgate.archive.records import SECTIONS
from speedgate.model import Refused
from speedgate.runs.serialization import to_json

HEAD = '{"format": "speedgate", "version": 1, "layout": "lines", "runs": ['
OPENINGS = {"runs": HEAD} | {name: f'], "{name}": [' for name in SECTIONS}
END = "]}"


def write_lines(sections: Mapping[str, Iterable[object]]) -> Iterator[str]:
    """Yield the lines of an export, reading one section at a time."""
    for name, opening in OPENINGS.items():
        line, comma = opening, ""
        for item in sections[name]:
            yield f"{line}{comma}\n"
            line, comma = json.dumps(to_json(item), separators=(",", ":")), ","
        yield f"{line}\n"
    yield f"{END}\n"


def read_lines(lines: Iterable[str]) -> Iterator[tuple[int, str, str]]:
    """The line number, section and JSON of each run and record."""
    awaited = [*OPENINGS.items(), ("", END)]
    section, number = "", 0
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if text == END and awaited and awaited[0][0] == "decisions":  # Older exports have none.
            awaited.clear()
        elif awaited and text == awaited[0][1]:
            section, _ = awaited.pop(0)
        elif not awaited:
            if text:
                raise Refused(
                    f"line {number}: more follows the export's end: give each its own file"
                )
        elif not line.endswith("\n"):
            break
        elif section and text.startswith("{"):
            yield number, section, text.removesuffix(",")
        else:
            raise Refused(f"line {number}: an export has a record here, or {awaited[0][1]}")
    if awaited:
        where = f", among its {section}" if section else ""
        raise Refused(f"the export is cut short at line {number:,}{where}: export or copy it again")
