"""Describe an error in a user's code."""

from __future__ import annotations

import traceback
from pathlib import Path

OUR_CODE = str(Path(__file__).parent)


def describe_error(error: BaseException) -> str:
    """The error on the first line, then the user's frames."""
    lines = traceback.format_exception_only(type(error), error)
    if isinstance(error, SyntaxError):
        lines.insert(0, lines.pop())
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((OUR_CODE, "<frozen"))
        if not {"_pytest", "pluggy", "importlib"}.intersection(Path(frame.filename).parts)
    ]
    return "".join(lines + traceback.format_list(frames[-8:])).rstrip()
