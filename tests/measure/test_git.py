"""Checking out revisions, from a user's repository and from a worker's mirror of it."""

import shutil

import pytest

from speedgate.measure.checkout import repository_of
from speedgate.measure.revisions.mirrors import Mirror
from speedgate.measure.revisions.trees import export
from speedgate.model import Refused

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


@pytest.fixture
def box(sandbox, monkeypatch):
    """A sandbox whose global git configuration applies to this process too."""
    sandbox.env["GIT_CONFIG_GLOBAL"] = str(sandbox.root / "gitconfig")
    for name in ("GIT_CONFIG_GLOBAL", "GIT_CEILING_DIRECTORIES"):
        monkeypatch.setenv(name, sandbox.env[name])
    return sandbox


def mirror_of(box, url=None):
    (box.root / "mirrors").mkdir(exist_ok=True)
    return Mirror(box.root / "mirrors", str(url or box.folder), lambda: None)


def exported(box, origin, commit):
    (tree := box.root / "tree").mkdir()
    export(origin, commit, tree)
    return tree


def commit_large_file(box):
    box.commit()
    box.git("lfs", "install", "--skip-repo")
    box.git("lfs", "track", "*.bin")
    box.write("data.bin", "content")
    box.write("lib.py", "code")
    return box.commit()


@needs_lfs
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_large_file_has_its_content_where_that_can_be_had(box, mirrored):
    commit = commit_large_file(box)
    tree = exported(box, mirror_of(box) if mirrored else box.folder, commit)
    assert (tree / "data.bin").read_text() == "content"


@needs_lfs
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_large_file_that_cannot_be_downloaded_stays_a_pointer(box, mirrored):
    commit = commit_large_file(box)
    shutil.rmtree(box.folder / ".git/lfs")
    box.git("remote", "add", "origin", f"file://{box.root}/gone")
    tree = exported(box, mirror_of(box) if mirrored else box.folder, commit)
    assert (tree / "data.bin").read_text().startswith("version https://git-lfs")
    assert (tree / "lib.py").read_text() == "code"


def add_submodule(box, parent, name):
    """A new repository beside `parent`, which pins it under a relative URL."""
    box.git("init", "-q", child := box.root / name)
    (child / "file").write_text("pinned")
    box.git("add", "-A", cwd=child)
    box.git("commit", "-qm", "first", cwd=child)
    add = ("-c", "protocol.file.allow=always", "submodule", "add", "-q")
    box.git(*add, f"../{name}", f"vendor/{name}", cwd=parent)
    box.git("commit", "-qm", "add a submodule", cwd=parent)
    return child


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_mirror_checks_out_nested_submodules_at_their_pinned_commits(box, scheme):
    box.commit()
    outer = add_submodule(box, box.folder, "outer")
    inner = add_submodule(box, outer, "inner")
    box.git("pull", "-q", cwd=box.folder / "vendor/outer")
    commit = box.commit()
    (inner / "file").write_text("newer")
    box.git("commit", "-qam", "move on", cwd=inner)
    tree = exported(box, mirror_of(box, f"{scheme}{box.folder}"), commit)
    assert (tree / "vendor/outer/file").read_text() == "pinned"
    assert (tree / "vendor/outer/vendor/inner/file").read_text() == "pinned"


def test_a_submodule_that_cannot_be_fetched_is_named(box):
    box.commit()
    shutil.rmtree(add_submodule(box, box.folder, "gone"))
    with pytest.raises(Refused, match="the submodule vendor/gone: cannot fetch"):
        exported(box, mirror_of(box), "main")


@pytest.mark.parametrize(
    "listed", ["", "[submodule 'x']\npath=vendor/gone\nurl=../gone\nupdate=none"]
)
def test_a_submodule_that_a_recursive_clone_skips_stays_empty(box, listed):
    box.commit()
    shutil.rmtree(add_submodule(box, box.folder, "gone"))
    box.write(".gitmodules", listed.replace("'", '"'))
    commit = box.commit()
    assert not list((exported(box, mirror_of(box), commit) / "vendor/gone").iterdir())


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_a_mirror_follows_its_origin_where_bare_repositories_are_refused(box, hashing):
    box.git("config", "--global", "safe.bareRepository", "explicit")
    box.git("config", "--global", "init.defaultBranch", "main")
    box.git("init", "-q", f"--object-format={hashing}")
    first = box.commit()
    assert mirror_of(box).commit_of("main") == first
    box.git("switch", "-qc", "trunk")
    box.write("lib.py", "code")
    second, mirror = box.commit(), mirror_of(box)
    assert [mirror.commit_of(ref) for ref in ("trunk", "HEAD", second)] == [second] * 3
    assert mirror.commit_of("HEAD~1") == first
    assert (exported(box, mirror, second) / "lib.py").read_text() == "code"


def test_dubious_ownership_is_passed_on_with_gits_cure(box, monkeypatch):
    box.commit()
    monkeypatch.chdir(box.folder)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    with pytest.raises(Refused, match=r"safe\.directory"):
        repository_of([])
