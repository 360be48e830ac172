"""Import a suite and list its cases."""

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
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Callable

from speedgate._benchmark import PARAMETERS, FullOnly

MAX_CASES = 10_000


@dataclass(frozen=True)
class LoadedCase:
    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    source: str | None

    @property
    def params(self) -> dict[str, Any]:
        return {key: _shown(value) for key, value in self.arguments.items()}

    def build(self) -> Any:
        return self.function(**self.arguments)


def import_suite(target: str) -> ModuleType:
    """Import a built-in suite by its module name, or a user's by its path."""
    if not Path(target).is_absolute():
        return importlib.import_module(target)
    path, code = Path(target), Path(target).read_bytes()
    packages = itertools.takewhile(lambda each: (each / "__init__.py").exists(), path.parents)
    parts = [*reversed([each.name for each in packages]), path.stem]
    module = ModuleType(_module_name(".".join(parts), code))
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


def list_cases(
    module: ModuleType, full: bool, overrides: dict[str, list[str]]
) -> dict[str, LoadedCase]:
    """The module's cases in the preset, by label."""
    benchmarks = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and hasattr(value, PARAMETERS)
    }
    if not benchmarks:
        raise LookupError("the suite has no benchmark: mark a function with @benchmark")
    cases: dict[str, LoadedCase] = {}
    for name, function in benchmarks.items():
        axes = {
            key: _axis(key, declared, full, overrides.get(key))
            for key, declared in getattr(function, PARAMETERS).items()
        }
        if len(cases) + math.prod(map(len, axes.values())) > MAX_CASES:
            raise ValueError(f"{name} takes the suite past the limit of {MAX_CASES:,} cases")
        source = _digest(function)
        for values in itertools.product(*axes.values()):
            case = LoadedCase(name, function, dict(zip(axes, values)), source)
            shown = ",".join(f"{key}={value}" for key, value in case.params.items())
            label = f"{name}[{shown}]" if shown else name
            if cases.setdefault(label, case) is not case:
                raise ValueError(f"two cases are called {label}: give them different values")
    return cases


def _axis(key: str, declared: list[Any], full: bool, texts: list[str] | None) -> list[Any]:
    every = [value.value if isinstance(value, FullOnly) else value for value in declared]
    if texts:
        return [_parse(key, text, every) for text in texts]
    return every if full else [value for value in declared if not isinstance(value, FullOnly)]


def _parse(key: str, text: str, declared: list[Any]) -> Any:
    """Read the text of `--set` as a value like the declared ones."""
    for value in declared:
        if str(_shown(value)) == text:
            return value
    kinds = {type(value) for value in declared}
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
    raise ValueError(f"--set {key}={text}: expected a value like {_shown(declared[0])}")


def _shown(value: Any) -> Any:
    """The value as a JSON scalar that is the same in every process."""
    if type(value) is str:
        return value if value.isprintable() else repr(value)[1:-1]
    if type(value) in (bool, int, type(None)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return _shown(value.item())
    text = getattr(value, "__name__", None) or re.sub(r" at 0x[0-9a-f]+", "", str(value))
    return _shown(" ".join(text.split())[:200])


def _digest(function: Callable[..., Any]) -> str | None:
    """Identify the function's code, whatever its comments, layout, docstring and decorators."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, ValueError):
        return None
    if isinstance(definition, ast.FunctionDef):
        definition.decorator_list = []
        if ast.get_docstring(definition) is not None:
            del definition.body[0]
    return hashlib.sha256(ast.unparse(definition).encode()).hexdigest()[:16]
