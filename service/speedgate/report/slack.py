"""New alerts as the text of a Slack message."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from speedgate.model import DEFAULT_PROJECT, Alert
from speedgate.report.alerts import summary
from speedgate.report.figures import count
from speedgate.report.text import printable

MOST_ALERTS = 10
LONGEST_LINE = 300
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'"})
# Slack leaves code alone. Services that copy its format may find mentions and links even there.
MAGIC = re.compile(r"@(?=\w)|:(?=//)")


def message(alerts: Sequence[Alert], total: int, project: str, public_url: str | None) -> str:
    """Names `alerts`, which are the first few of `total`."""
    root, where = (public_url or "").rstrip("/"), ""
    if project != DEFAULT_PROJECT:
        root, where = f"{root}/projects/{quote(project, safe='')}", f" in {_code(project)}"

    def link(path: str, text: str) -> str:
        return f"<{(root + path).translate(ENTITIES)}|{text}>" if public_url else text

    lines = [f"speedgate: {count(total, 'new alert')}{where}"]
    for each in alerts:
        lines.append(f"{link(f'/alerts/{each.id}', f'Alert {each.id}')}: {_code(summary(each))}")
    if total > len(alerts):
        lines.append(link("/alerts", f"and {total - len(alerts):,} more"))
    return "\n".join(lines)


def _code(text: str) -> str:
    """Users' text stays text."""
    line = " ".join(printable(text).split())
    if len(line) > LONGEST_LINE:
        line = f"{line[: LONGEST_LINE - 40]}…{line[-39:]}"
    return "`" + MAGIC.sub("\\g<0>\N{WORD JOINER}", line.translate(ENTITIES)) + "`"
