"""One spelling for the names that users' files give."""

import re
import unicodedata
from collections.abc import Iterable

BREAKS = re.compile(r" *[\t\n\r][\t\n\r ]*")
CONTROLS = re.compile("[\x01-\x1f\x7f-\x9f]")


def normal_name(text: str) -> str:
    """A benchmark's name, or a pattern for one, whichever way its letters and spaces were typed."""
    if not text.isascii():
        # macOS decomposes accented letters, and text copied from a web page has no-break spaces.
        text = unicodedata.normalize("NFC", text).replace("\u00a0", " ")
    return text.strip()


def one_line(label: str) -> str:
    """A branch, testbed or suite that can be part of a link and can be typed as an option.

    Line breaks become spaces, and other control characters are spelt out, as in \\x1b.
    """
    if label.isprintable():
        return label
    label = BREAKS.sub(" ", label).strip()
    return CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", label)


def differences(testbeds: Iterable[str | None]) -> dict[str, str]:
    """For each testbed, the parts of its name that the others do not all share, such as "Linux"."""
    parts = {name: name.split(", ") for name in testbeds if name}
    return {
        name: ", ".join(part for part in own if any(part not in each for each in parts.values()))
        or name
        for name, own in parts.items()
    }
