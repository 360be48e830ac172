"""Compiles C++ into loaded libraries, through a cache in memory and another on disk."""

import contextlib
import ctypes
import functools
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

# Without contraction, a kernel rounds after each operator as eager does.
_FLAGS = "-std=c++17 -O2 -fPIC -shared -pipe -w -ffp-contract=off -fno-math-errno -fwrapv"
_FLAGS += " -fno-strict-aliasing -fno-exceptions -fno-rtti -fvisibility=default"
_TARGETS = {16: "", 32: "-mavx2 -mfma", 64: "-mfma -mavx512f -mavx512vl -mavx512dq -mavx512bw"}
_TIMEOUT = 120
_DIGEST = hashlib.sha256().digest_size

_loaded: dict[tuple[Path | None, str], ctypes.CDLL] = {}


class CompileError(RuntimeError):
    """There is no C++ compiler, or it did not produce a library that loads."""


@functools.cache
def vector_bytes() -> int:
    return {"AVX2": 32, "AVX512": 64}.get(torch.backends.cpu.get_cpu_capability(), 16)


@functools.cache
def read(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "cpp" / name).read_text() for name in names)


@functools.cache
def address_of(symbol: str) -> int | None:
    """Find a function in torch's own libraries, or in those that they depend on."""
    try:
        function = getattr(ctypes.CDLL(torch._C.__file__), symbol)
    except (OSError, AttributeError):
        return None
    return ctypes.cast(function, ctypes.c_void_p).value


def prefetch(sources: Iterable[str]) -> dict[str, CompileError]:
    """Load several libraries side by side, and return the errors of those that failed."""

    def attempt(source: str) -> CompileError | None:
        try:
            load(source)
        except CompileError as error:
            return error
        return None

    distinct = list(dict.fromkeys(sources))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        errors = dict(zip(distinct, pool.map(attempt, distinct), strict=True))
    return {source: error for source, error in errors.items() if error}


def load(source: str) -> ctypes.CDLL:
    """Each global `import_NAME` in the source is set to `address_of(NAME)`."""
    command, folder = _command(), _cache_folder()
    tools = [Path(path).stat() for word in command if (path := shutil.which(word))]
    identity = [(tool.st_size, tool.st_mtime_ns) for tool in tools]
    facts = source, command, identity, _machine()
    key = hashlib.sha256(repr(facts).encode()).hexdigest()
    if (folder, key) not in _loaded:
        library = None
        if folder and (binary := _fetch(folder, key)):
            with contextlib.suppress(CompileError):
                library = _open(binary, folder)
        if library is None:
            binary = _compile(source, command)
            library = _open(binary, folder)
            if folder:
                _keep(folder, key, binary)
        for name in set(re.findall(r"\bimport_(\w+)", source)):
            ctypes.c_void_p.in_dll(library, f"import_{name}").value = address_of(name)
        _loaded[folder, key] = library
    return _loaded[folder, key]


@functools.cache
def _machine() -> str:
    """A home folder may be shared between machines, and CXX may say -march=native."""
    features = sorted(name for name, has in torch.cpu.get_capabilities().items() if has is True)
    return repr((platform.system(), platform.machine(), platform.libc_ver(), features))


def _command() -> list[str]:
    named = os.environ.get("CXX", "")
    try:
        chosen = [named] if shutil.which(named) else shlex.split(named)
    except ValueError as error:
        raise CompileError(f"CXX is not a command: {error}") from None
    names = chosen[:1] or ["c++", "g++", "clang++"]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        raise CompileError(f"no C++ compiler was found (tried {', '.join(names)}); set CXX to one")
    return [path, *chosen[1:], *_FLAGS.split(), *_TARGETS[vector_bytes()].split()]


def _compile(source: str, command: list[str]) -> bytes:
    try:
        with tempfile.TemporaryDirectory(prefix="speedgate-") as scratch:
            code, library = Path(scratch, "kernel.cpp"), Path(scratch, "kernel.so")
            code.write_text(source)
            done = subprocess.run(
                [*command, code, "-o", library],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT,
            )
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()[:1000]
                raise CompileError(f"{command[0]} exited with {done.returncode}: {said}")
            return library.read_bytes()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CompileError(f"{command[0]} built no library: {error}") from None


def _open(binary: bytes, folder: Path | None) -> ctypes.CDLL:
    """Load a private copy, which nothing that later happens to the cache can harm."""
    # The temporary folder may be mounted without permission to execute.
    for parent in (None, folder):
        try:
            with tempfile.NamedTemporaryFile(prefix="speedgate-", suffix=".so", dir=parent) as file:
                file.write(binary)
                file.flush()
                return ctypes.CDLL(file.name)
        except OSError as error:
            failure = error
    raise CompileError(f"the compiled library does not load: {failure}")


def _cache_folder() -> Path | None:
    """None unless it exists or can be made, and only this user can put code into it."""
    try:
        if named := os.environ.get("SPEEDGATE_CACHE"):
            folder = Path(named) / "fusion"
        else:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder /= "speedgate/fusion"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    return folder if status.st_uid == os.geteuid() and not status.st_mode & 0o022 else None


def _seal(key: str, binary: bytes) -> bytes:
    return hashlib.sha256(key.encode() + binary).digest()


def _fetch(folder: Path, key: str) -> bytes | None:
    """Loading a damaged library can crash the process, so each entry ends in a checksum."""
    try:
        entry = (folder / f"{key}.so").read_bytes()
    except OSError:
        return None
    binary, seal = entry[:-_DIGEST], entry[-_DIGEST:]
    return binary if seal == _seal(key, binary) else None


def _keep(folder: Path, key: str, binary: bytes) -> None:
    with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, "entry")
        draft.write_bytes(binary + _seal(key, binary))
        draft.replace(folder / f"{key}.so")
