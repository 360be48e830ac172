"""Complete the OpenAPI description: each field's meaning, and each route's example and errors.

A field's meaning is its docstring. `description.toml` has the rest.
"""

import ast
import functools
import inspect
import itertools
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from speedgate.api.access import UNGUARDED, needed_scope

ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}


def install(api: FastAPI) -> None:
    generate = api.openapi

    @functools.cache
    def openapi() -> dict[str, Any]:
        document, texts = generate(), tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
        _describe_fields(document["components"]["schemas"], texts["fields"])
        for path, methods in document["paths"].items():
            for method, route in methods.items():
                _describe_route(method.upper(), path, route, texts)
        return document

    api.openapi = openapi  # type: ignore[method-assign]


def _describe_fields(schemas: dict[str, Any], texts: dict[str, str]) -> None:
    classes = {each.__name__: each for each in _classes()}
    for name, schema in schemas.items():
        owners = classes[name].__mro__ if name in classes else ()
        for field, about in schema.get("properties", {}).items():
            own = (
                texts.get(f"{each.__name__}.{field}") or _docstrings(each).get(field)
                for each in owners
            )
            if text := about.get("description") or next(filter(None, own), texts.get(field)):
                about["description"] = text


def _classes() -> Iterator[type]:
    for name, module in list(sys.modules.items()):
        if name.startswith("speedgate."):
            values = vars(module).values()
            yield from (v for v in values if isinstance(v, type) and v.__module__ == name)


@functools.cache
def _docstrings(owner: type) -> dict[str, str]:
    """The docstrings of a class's own fields, in JSON's words."""
    if not owner.__module__.startswith("speedgate."):
        return {}
    body = ast.parse(inspect.getsource(owner)).body[0].body  # type: ignore[attr-defined]
    found = {}
    for field, following in itertools.pairwise(body):
        match field, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = re.sub(r"\bNone\b", "Null", inspect.cleandoc(text))
    return found


def _describe_route(method: str, path: str, route: dict[str, Any], texts: dict[str, Any]) -> None:
    own = texts["routes"].get(f"{method} {path.removeprefix('/api/v1')}", {})
    for parameter in route.get("parameters", []):
        name = parameter["name"]
        owner = texts["ids"].get(path.split("/")[3]) if parameter["in"] == "path" else None
        meaning = (
            owner if name == "id" else texts["parameters"].get(name) or texts["fields"].get(name)
        )
        parameter.setdefault("description", meaning)
        if parameter.get("required"):
            parameter["example"] = own.get("given", {}).get(name, 1)
    for content in route.get("requestBody", {}).get("content", {}).values():
        content["example"] = own["body"]
    if UNGUARDED.fullmatch(path):
        return
    route["x-scope"] = scope = needed_scope(method, re.sub(r"\{\w+\}", "1", path))
    route["description"] += (
        f"\n\nWhere the service asks for tokens, this needs the scope `{scope}`."
    )
    errors = texts["errors"] | own.get("errors", {})
    if "{" in path:
        errors.setdefault("404", "There is nothing with that id in this project")
    for status, meaning in sorted(errors.items()):
        route["responses"][status] = {"description": meaning, "content": ERROR}
