"""Read a request for a token."""

from pydantic import Field

from speedgate.formats.policy import Name
from speedgate.formats.problems import Strict
from speedgate.model import Scope


class NewToken(Strict):
    name: Name = Field(description="Who or what holds it")
    scope: Scope
