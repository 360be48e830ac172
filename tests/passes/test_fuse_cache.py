"""The compiler and the cache: whatever state they are in, results are right."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.fx import symbolic_trace

from speedgate_passes import fuse
from speedgate_passes._fusion import toolchain

SOURCE = 'extern "C" int answer() { return 42; }'


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEEDGATE_CACHE", str(tmp_path))
    return tmp_path / "fusion"


@pytest.fixture
def builds(cache, tmp_path, monkeypatch):
    """Counts the runs of the compiler."""
    log, wrapper = tmp_path / "log", tmp_path / "counting-c++"
    log.touch()
    wrapper.write_text(f'#!/bin/sh\necho >> "{log}"\nexec {shutil.which("c++")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    return lambda: len(log.read_text())


def answer_in_a_new_process(monkeypatch):
    monkeypatch.setattr(toolchain, "_loaded", {})
    return toolchain.load(SOURCE).answer()


def test_a_library_is_built_once(cache, builds, monkeypatch):
    assert toolchain.load(SOURCE) is toolchain.load(SOURCE)
    assert answer_in_a_new_process(monkeypatch) == 42
    assert builds() == 1
    assert cache.stat().st_mode & 0o777 == 0o700


def test_paths_may_hold_spaces(builds, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", shutil.copy(os.environ["CXX"], str(tmp_path / "my c++")))
    monkeypatch.setenv("SPEEDGATE_CACHE", str(tmp_path / "my cache"))
    assert toolchain.load(SOURCE).answer() == answer_in_a_new_process(monkeypatch) == 42
    assert builds() == 1


def test_the_source_the_compiler_the_flags_and_the_cpu_are_in_the_key(builds, monkeypatch):
    toolchain.load(SOURCE)
    assert toolchain.load(SOURCE.replace("42", "7")).answer() == 7
    os.utime(os.environ["CXX"], (0, 0))
    toolchain.load(SOURCE)
    monkeypatch.setenv("CXX", os.environ["CXX"] + " -Danswer=other")
    assert toolchain.load(SOURCE).other() == 42
    monkeypatch.setattr(toolchain, "_machine", lambda: "another")
    toolchain.load(SOURCE)
    assert builds() == 5


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:2000], lambda old: old[:999] + b"?" + old[1000:]]
)
def test_a_damaged_entry_is_built_again(cache, builds, monkeypatch, damage):
    loaded = toolchain.load(SOURCE)
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [answer_in_a_new_process(monkeypatch) for _ in range(2)] == [42, 42]
    assert builds() == 2
    assert loaded.answer() == 42


def test_a_cache_that_cannot_be_written_is_done_without(cache, monkeypatch):
    toolchain.load(SOURCE)
    (entry,) = cache.iterdir()
    entry.unlink()
    entry.mkdir()
    assert answer_in_a_new_process(monkeypatch) == 42
    assert list(cache.iterdir()) == [entry]
    shutil.rmtree(cache)
    cache.touch()
    assert answer_in_a_new_process(monkeypatch) == 42


def test_a_folder_that_others_can_write_to_is_not_used(cache, builds, monkeypatch):
    toolchain.load(SOURCE)
    cache.chmod(0o777)
    assert answer_in_a_new_process(monkeypatch) == 42
    assert builds() == 2


def test_simultaneous_builds_leave_one_good_entry(cache, builds, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        assert [each.answer() for each in pool.map(toolchain.load, [SOURCE] * 4)] == [42] * 4
    before = builds()
    assert answer_in_a_new_process(monkeypatch) == 42
    assert len(list(cache.iterdir())) == 1
    assert builds() == before


@pytest.mark.parametrize(
    ("compiler", "message"),
    [
        ("no-such-compiler", r"no C\+\+ compiler was found \(tried no-such-compiler\)"),
        ("false", "exited with 1"),
        ("true", "built no library"),
        ("c++ -E", "does not load"),
        ("'c++", "CXX is not a command"),
    ],
)
def test_without_a_working_compiler_the_graph_stays_unfused(cache, monkeypatch, compiler, message):
    monkeypatch.setenv("CXX", compiler)
    gm = symbolic_trace(lambda x: x * x + 1)
    with pytest.warns(RuntimeWarning, match=message):
        assert fuse(gm, [torch.ones(3)]).code == gm.code


def test_importing_the_package_does_not_import_torch():
    code = "import sys, speedgate_passes; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
