"""Give the whole project's build the version and dependencies of the pyproject.toml beside this."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def dynamic_metadata(settings: Mapping[str, Any], project: Mapping[str, Any]) -> dict[str, Any]:
    service = tomllib.loads(Path(__file__).with_name("pyproject.toml").read_text())["project"]
    dependencies = [*service["dependencies"], *settings["library-dependencies"]]
    return {"version": service["version"], "dependencies": dependencies}
