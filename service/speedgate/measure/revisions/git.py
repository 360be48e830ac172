"""Ask git, without ever changing a user's repository."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from speedgate.measure.secrets import without_secrets
from speedgate.model import Refused

QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
LONGEST_SUBJECT = 250
DEEPEN = (
    "This clone is shallow: check out with `fetch-depth: 0` (GitHub Actions) or `GIT_DEPTH: 0` "
    "(GitLab CI), or run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`."
)


def run(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Run git and return its output. Raise Refused with its message if it fails."""
    # Inside a git hook, these variables would point every command at the user's own index.
    inherited = {
        name: value
        for name, value in without_secrets().items()  # Git may run a user's filters and hooks.
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            env=inherited | QUIET | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise Refused("git is not installed") from None
    if done.returncode:
        raise Refused(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str) -> str | None:
    """Git's output, or None where it has no answer."""
    try:
        return run(folder, *arguments)
    except Refused:
        return None


def top(folder: Path) -> Path | None:
    """The root of the working tree that holds `folder`."""
    found = ask(folder, "rev-parse", "--show-toplevel")
    return Path(found) if found else None


def explain_absence(folder: Path) -> None:
    """If git refuses to read a repository that is there, raise its own reason and cure."""
    if any((each / ".git").exists() for each in (folder, *folder.parents)):
        run(folder, "rev-parse", "--show-toplevel")


def commit_of(folder: Path, ref: str) -> str | None:
    if "\0" in ref:
        return None
    return ask(folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")


def resolve(folder: Path, ref: str) -> str:
    """The commit that a ref names; CI checkouts often have a branch only as origin's."""
    commit = commit_of(folder, ref) or commit_of(folder, f"refs/remotes/origin/{ref}")
    if commit is None:
        cure = DEEPEN if is_shallow(folder) else "Check its spelling, or `git fetch` it."
        raise Refused(f"the repository has no commit {ref!r}. {cure}")
    return commit


def merge_base(folder: Path, base: str, head: str) -> str:
    """The commit at which `head` left `base`."""
    commit = ask(folder, "merge-base", resolve(folder, base), resolve(folder, head))
    if commit is None:
        cure = DEEPEN if is_shallow(folder) else "Name a base that shares its history."
        raise Refused(f"{base} and {head} have no merge base. {cure}")
    return commit


def is_shallow(folder: Path) -> bool:
    return ask(folder, "rev-parse", "--is-shallow-repository") == "true"


def subject_of(folder: Path, commit: str) -> str:
    return _log(folder, commit, "%s")[:LONGEST_SUBJECT]


def _log(folder: Path, commit: str, format: str) -> str:
    text = run(folder, "log", "-1", "--no-show-signature", f"--format={format}", commit, "--")
    return os.fsencode(text).decode(errors="replace")


def tracks(path: Path) -> bool:
    """Whether git tracks a file, or anything in a folder."""
    folder, name = (path, ".") if path.is_dir() else (path.parent, path.name)
    return bool(ask(folder, "--literal-pathspecs", "ls-files", "--", name))


def working_files(folder: Path, *left_out: Path) -> Iterator[Path]:
    """What `git add -A` would commit, submodules included and virtual environments not."""
    listed = run(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = [folder / name for name in sorted(set(listed.split("\0")) - {""})]
    foreign = [*left_out, *(each.parent for each in files if each.name == "pyvenv.cfg")]
    foreign = [each for each in foreign if folder in each.parents]
    for file in files:
        if any(map(file.is_relative_to, foreign)) or "__pycache__" in file.parts:
            continue
        if file.is_symlink() or file.is_file():
            yield file
        elif (file / ".git").exists():
            yield from working_files(file, *left_out)


def has_changes(folder: Path) -> bool:
    """Whether a tracked file differs from HEAD."""
    return bool(ask(folder, "status", "--porcelain", "--untracked-files=no"))


def has_new_files(folder: Path) -> bool:
    """Whether there is a file that is neither tracked nor ignored."""
    return bool(
        ask(
            folder,
            "ls-files",
            "--others",
            "--exclude-standard",
            "--directory",
            "--no-empty-directory",
        )
    )
