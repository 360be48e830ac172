"""Start a measuring process in any interpreter: `python boot.py READ_FD WRITE_FD`."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


class _OwnModules:
    """Takes precedence over any editable install of speedgate in this interpreter."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith("speedgate.") else None


def boot() -> None:
    # Only our own package is injected. Putting its parent on sys.path would also expose our
    # site-packages, and the interpreter under test would be measured with our libraries.
    package = Path(__file__).parent.parent
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parent]
    sys.meta_path.insert(0, _OwnModules())
    spec = importlib.util.spec_from_file_location("speedgate", package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules["speedgate"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["speedgate"])

    from speedgate.child.server import serve

    requests, replies = map(int, sys.argv[1:])
    del sys.argv[1:]
    serve(requests, replies)


if __name__ == "__main__":
    boot()
