"""Messages that were written for a terminal, as a page shows them."""

import re

from markupsafe import Markup

from speedgate.render.text import printable

CODE = re.compile(r"`([^`\n]+)`")
FOR_TERMINALS = re.compile(r": `speedgate [^`]*` lists [^.]*| \(--[a-z-]+\)")
"""Advice to use a command or a flag, for something that the page has a link or a field for."""


def prose(message: str) -> Markup:
    """What stands between backticks becomes code."""
    parts = CODE.split(FOR_TERMINALS.sub("", printable(message)))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def sentence(message: str) -> Markup:
    """Capitalise an error message, which is written to follow a field's name."""
    return prose(message[:1].upper() + message[1:])
