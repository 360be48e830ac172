"""Import a suite's file, and describe its functions and their parameters."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import importlib.util
import inspect
import itertools
import math
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from typing import Any

from speedgate._benchmark import FullOnly


def import_suite(target: str, name: str | None = None) -> ModuleType:
    """Import a built-in suite by its module name, or run a user's file as the module `name`."""
    if not Path(target).is_absolute():
        return importlib.import_module(target)
    path, code = Path(target), Path(target).read_bytes()
    packages = itertools.takewhile(lambda each: (each / "__init__.py").exists(), path.parents)
    parts = [*reversed([each.name for each in packages]), path.stem]
    module = ModuleType(name or _module_name(".".join(parts), code))
    module.__file__, module.__package__ = target, ".".join(parts[:-1])
    sys.modules[module.__name__] = module
    # Compiled afresh: a cached .pyc misses an edit that keeps the size within the same second.
    exec(compile(code, target, "exec", dont_inherit=True), module.__dict__)
    return module


def _module_name(name: str, code: bytes) -> str:
    """The suite's importable name, which multiprocessing needs, unless another module has it."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).read_bytes() == code:
            return name
    return "speedgate_suite"


def parameter_values(
    key: str, declared: list[Any], full: bool, texts: list[str] | None
) -> list[Any]:
    every = [value.value if isinstance(value, FullOnly) else value for value in declared]
    if texts:
        return [_parse(key, text, every) for text in texts]
    return every if full else [value for value in declared if not isinstance(value, FullOnly)]


def _parse(key: str, text: str, declared: list[Any]) -> Any:
    """Read the text of `--set` as a value like the declared ones."""
    for value in declared:
        if str(shown(value)) == text:
            return value
    kinds = {type(value) for value in declared}
    # torch.float64, or just float64: another constant of the module that has the declared ones.
    module, _, name = text.rpartition(".")
    for value in declared:
        home = (value if isinstance(value, type) else type(value)).__module__
        named = getattr(sys.modules.get(home), name, None)
        if home != "builtins" and module in ("", home) and type(named) is type(value):
            return named
    if kinds == {str}:
        return text
    literal = text.capitalize() if text in ("true", "false") else text
    with contextlib.suppress(ValueError, SyntaxError):
        value = ast.literal_eval(literal)
        if kinds == {float} and type(value) is int:
            return float(value)
        if kinds == {int} and type(value) is float and value.is_integer():
            return int(value)
        if type(value) in kinds or kinds == {type(None)}:
            return value
    if kinds & {str, type(None)}:
        return text
    if kinds & {bool, int, float, tuple, list}:
        raise ValueError(f"--set {key}={text}: expected a value like {shown(declared[0])}")
    listed = ", ".join(str(shown(value)) for value in declared[:10])
    raise ValueError(f"--set {key}={text}: choose one of {listed}, or add it to the suite")


def shown(value: Any) -> Any:
    """The value as a JSON scalar that is the same in every process."""
    if type(value) is str:
        return value if value.isprintable() else repr(value)[1:-1]
    if type(value) in (bool, int, type(None)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return shown(value.item())
    text = getattr(value, "__name__", None) or re.sub(r" at 0x[0-9a-f]+", "", str(value))
    return shown(" ".join(text.split())[:200])


def digest(function: Any) -> str | None:
    """Identify the function's code, whatever its comments, layout, docstring and decorators."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, TypeError, ValueError):
        return None
    if isinstance(definition, (ast.FunctionDef, ast.AsyncFunctionDef)):
        definition.decorator_list = []
        if ast.get_docstring(definition) is not None:
            del definition.body[0]
    return hashlib.sha256(ast.unparse(definition).encode()).hexdigest()[:16]
