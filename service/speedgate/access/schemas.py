"""Read a request for a token."""

from pydantic import Field

from speedgate.access.model import Scope
from speedgate.model.validation import Name, Strict


class NewToken(Strict):
    name: Name = Field(description="Who or what holds it")
    scope: Scope
