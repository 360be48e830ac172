"""Read the names, parameters and machine descriptions in other tools' files."""

import math
import re
from collections.abc import Mapping
from typing import Any

from speedgate.model import Params

PERSONAL = re.compile(r"host|node|machine|user|author|committer|mail|token|secret|passw", re.I)

SYSTEMS = {"macos": "Darwin", "osx": "Darwin", "freebsd": "FreeBSD", "ios": "iOS"}


def testbed(cpu: object, threads: object, system: object) -> str | None:
    """Name a testbed as speedgate's own runs do. The system's version is left out."""
    word = re.match("[A-Za-z]*", str(system or "").strip())
    name = word[0][:20] if word else ""
    threads = str(threads or "").removesuffix(".0")[:20]
    parts = (
        " ".join(str(cpu or "").split())[:200],
        f"{threads} thread{'s' * (threads != '1')}" if threads else "",
        SYSTEMS.get(name.lower(), name[:1].upper() + name[1:]),
    )
    return ", ".join(filter(None, parts)) or None


def facts(found: Mapping[str, Any]) -> dict[str, str]:
    """Build an environment from plain values, leaving out any that name a person or a host."""
    return {
        key: str(value)[:200]
        for key, value in found.items()
        if isinstance(value, str | int | float) and value != ""
        if not PERSONAL.search(key) and not re.search(r"\w@[\w-]+\.[a-z]", str(value)[:300])
    }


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


def split_name(name: str, sign: str, *, numbered: bool = False) -> tuple[str, Params]:
    """Read `sort/size=10/random` as `sort/random` with a size. `numbered` takes numbers too."""
    first, *parts = name.split("/")
    kept = [first]
    params: Params = {}
    for place, part in enumerate(parts, 1):
        key, _, value = part.partition(sign)
        if numbered and isinstance(scalar(part), int):
            key, value = f"arg{place}", part
        if key.isidentifier() and value and sign not in value and key not in params:
            params[key] = scalar(value)
        else:
            kept.append(part)
    return "/".join(kept), params
