"""Name parameters the same way whether a suite is measured here or its tool's file is imported."""

from __future__ import annotations

import math
import re
from typing import Any


def scalar(text: str) -> int | float | str:
    """Convert a parameter to a number, if the number is written exactly like the text."""
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", text):
        return text
    number = float(text) if "." in text else int(text)
    return number if str(number) == text else text


def plain(value: object) -> bool:
    """Whether a JSON value can be a parameter."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 2**63
    return value is None or (isinstance(value, str) and len(value) <= 200)


def pytest_params(given: dict[str, Any], label: str) -> dict[str, Any]:
    """The test's parameters in the order of its id, plus the id unless they spell it out."""
    # A value that the id leaves out can change with every run, as a port, a seed or a path does.
    # It may equal another by chance, so each part of the id stands for one parameter only.
    unclaimed: list[str | None] = [*label.split("-")]
    spellings = {key: str(value).split("-") for key, value in given.items() if plain(value)}
    places = {}
    for key, parts in sorted(spellings.items(), key=lambda pair: -len(pair[1])):
        for start in range(len(unclaimed)):
            if unclaimed[start : start + len(parts)] == parts:
                unclaimed[start : start + len(parts)] = [None] * len(parts)
                places[start] = key
                break
    params = {key: given[key] for _, key in sorted(places.items())}
    if label and any(part is not None for part in unclaimed):
        params["test id" if "id" in params else "id"] = label
    return params


def pytest_id(params: dict[str, Any]) -> str:
    """The id from which `pytest_params` made these parameters."""
    given = dict(params)
    label = given.pop("test id" if "test id" in given else "id", None)
    if isinstance(label, str) and pytest_params(given, label) == params:
        return label
    return "-".join(map(str, params.values()))


ASV_BENCHMARK = re.compile(
    r"(timeraw|time|mem|peakmem|track)_.|(Timeraw|Time|Mem|PeakMem|Track)[A-Z_]."
)
"""How the names of asv's benchmark functions begin."""
WORDS = {"True": True, "False": False, "None": None}


def asv_values(reprs: list[str]) -> list[bool | int | float | str | None]:
    """Parse one parameter's values from their reprs, keeping two that read the same distinct."""
    texts = [re.sub(r" at 0x[0-9a-fA-F]+", "", text)[:200] for text in reprs]
    values: list[bool | int | float | str | None] = []
    seen = set()
    for place, text in enumerate(texts, 1):
        quoted = re.fullmatch(r"u?(['\"])(.*)\1", text, re.S)
        value = quoted[2] if quoted else WORDS.get(text, scalar(text))
        values.append(f"{value} ({place})" if repr(value) in seen else value)
        seen.add(repr(value))
    return values
