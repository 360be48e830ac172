"""Let only one thing measure on a machine at a time."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from speedgate.measure.processes.process import POLL_SECONDS, Poll
from speedgate.model import Refused


@contextlib.contextmanager
def machine_lock(
    path: Path, holder: str, tell: Callable[[str], None], poll: Poll
) -> Iterator[None]:
    """Hold the lock under the name `holder`. While waiting, call `tell` with the current holder."""
    file = _open(path)
    try:
        told = None
        while not try_lock(file):
            other = os.pread(file, 500, 0).decode(errors="replace")
            if other != told:
                tell(f"waiting for {other or 'another process'}, which is measuring here")
                told = other
            poll()
            time.sleep(POLL_SECONDS)
        # The lock works even if the disk is too full for the name.
        with contextlib.suppress(OSError):
            os.ftruncate(file, 0)
            os.pwrite(file, f"{holder} (process {os.getpid()})".encode(), 0)
        yield
    finally:
        os.close(file)


def try_lock(file: int) -> bool:
    """Lock an open file until it is closed, unless somebody else has."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _open(path: Path) -> int:
    try:
        # Open before creating: Linux refuses O_CREAT on another user's file in /tmp.
        with contextlib.suppress(FileExistsError):
            file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL)
            os.fchmod(file, 0o666)
            return file
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except OSError as error:
        raise Refused(f"cannot open {path}: {error.strerror}. Set SPEEDGATE_LOCK.") from None
