"""Read the names, parameters and machine descriptions in other tools' files."""

import re
from collections.abc import Mapping
from typing import Any

from speedgate.child.naming import pytest_params, scalar
from speedgate.model import Params

PERSONAL = re.compile(r"host|node|machine|user|author|committer|mail|token|secret|passw", re.I)

SYSTEMS = {"macos": "Darwin", "osx": "Darwin", "freebsd": "FreeBSD", "ios": "iOS"}
CPU_DETAIL = "cpu_detail"
"""The fact that tells CPUs apart where a file gives no model, or one that generations share."""
UNKNOWN_DETAIL = "unknown"
INTERPRETERS = {"cpython": "CPython", "pypy": "PyPy", "graalpy": "GraalPy"}


def testbed(cpu: object, threads: object, system: object, *details: str) -> str | None:
    """Name a testbed as speedgate's own runs do, plus details. It has no version of the system."""
    word = re.match("[A-Za-z]*", str(system or "").strip())
    name = word[0][:20] if word else ""
    threads = str(threads or "").removesuffix(".0")[:20]
    parts = (
        " ".join(str(cpu or "").split())[:200],
        f"{threads} thread{'s' * (threads != '1')}" if threads else "",
        SYSTEMS.get(name.lower(), name[:1].upper() + name[1:]),
        *details,
    )
    return ", ".join(filter(None, parts)) or None


def details(environment: Mapping[str, str]) -> list[str]:
    """What the name of a testbed says beyond the CPU's model, the threads and the system."""
    cpu = environment.get(CPU_DETAIL, UNKNOWN_DETAIL)
    return list(filter(None, ("" if cpu == UNKNOWN_DETAIL else cpu[:60], interpreter(environment))))


def interpreter(environment: Mapping[str, str]) -> str:
    """As in "CPython 3.12". A patch release continues the history of the one before it."""
    version = re.match(r"\d{1,3}\.\d{1,3}", environment.get("python", ""))
    name = environment.get("implementation", "CPython")[:20]
    threaded = "t" * ("t" in environment.get("abiflags", ""))  # A build without the GIL.
    return f"{INTERPRETERS.get(name.lower(), name)} {version[0]}{threaded}" if version else ""


def split_test(node: str, suite: str, given: dict[str, Any]) -> tuple[str, str, Params]:
    """The module (or else `suite`), the name and the parameters in pytest's `a.py::test[10]`."""
    test, _, label = node.partition("[")
    module, _, name = test.partition("::") if "::" in test else (suite, "", test)
    return module.replace("\\", "/"), name, pytest_params(given, label.removesuffix("]"))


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
