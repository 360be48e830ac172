"""Ask git, without ever changing a repository."""

import os
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from speedgate.model import Refused


def run(folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> str:
    """Git's output, or Refused with its complaint."""
    # Inside a git hook these would aim every command at the user's own index.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *arguments],
            env=inherited | quiet | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        raise Refused("git is not installed") from None
    if done.returncode:
        raise Refused(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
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


def commit_of(folder: Path, ref: str) -> str | None:
    if "\0" in ref:
        return None
    return ask(folder, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")


def date_of(folder: Path, commit: str) -> datetime:
    seconds = run(folder, "log", "-1", "--no-show-signature", "--format=%ct", commit, "--")
    return datetime.fromtimestamp(int(seconds), UTC)


def tracks(file: Path) -> bool:
    return bool(ask(file.parent, "--literal-pathspecs", "ls-files", "--", file.name))


def has_changes(folder: Path) -> bool:
    """Whether a tracked file differs from HEAD."""
    return bool(ask(folder, "status", "--porcelain", "--untracked-files=no"))
