"""Read the names, parameters and machine descriptions in other tools' files."""

import re
from collections.abc import Mapping
from typing import Any

from speedgate.child.naming import scalar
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
