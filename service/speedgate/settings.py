"""Settings, each read from the environment variable SPEEDGATE_<NAME>."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    Field,
    SecretStr,
    ValidationError,
)

from speedgate.model import DEFAULT_PROJECT, Policy, Refused
from speedgate.model.gate import parse_threshold


def _commit_url(template: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#\\{}@]+/\S*\{commit\}\S*", template):
        raise ValueError("write an address such as https://github.com/OWNER/REPO/commit/{commit}")
    return template


def _web_address(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+([/?][!-{}~]*)?", url.strip(), re.ASCII):
        raise ValueError("write an http or https address, with no spaces and no user name")
    return url.strip()


CommitUrl = Annotated[str, AfterValidator(_commit_url)]


class Settings(BaseModel, frozen=True):
    """docs/commands.md describes each of these."""

    home: Path = Path(".speedgate")
    database_url: str | None = None
    server: str | None = None
    token: str | None = None
    project: str = DEFAULT_PROJECT
    require_auth: bool = False
    rate_limit: int | None = Field(default=None, ge=0)
    max_body: ByteSize = Field(default=ByteSize(64 * 2**20), gt=0, le=64 * 2**20)
    max_queue: int = Field(default=1_000, ge=1)
    log_format: Literal["text", "json"] = "text"
    testbed: str | None = None
    python: str | None = None
    counter: Literal["cpu", "valgrind"] | None = None
    commit_url: CommitUrl | None = None
    base_branches: str = "main,master"
    alert_threshold: Annotated[float, BeforeValidator(parse_threshold)] = Policy.threshold
    webhook_url: Annotated[SecretStr, BeforeValidator(_web_address)] | None = None
    public_url: Annotated[str, AfterValidator(_web_address)] | None = None
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    memory_limit: ByteSize | None = Field(default=None, ge=2**20, lt=2**60)
    worker_timeout: float = Field(default=60, ge=1, allow_inf_nan=False)
    poll: float = Field(default=60, ge=0.1, le=10**7)
    investigation_budget: float = Field(default=1_800, gt=0, allow_inf_nan=False)
    daily_budget: float = Field(default=14_400, ge=0, allow_inf_nan=False)
    # Not TMPDIR, which differs between the users and CI jobs of one machine.
    lock: Path = Path("/tmp/speedgate.lock")

    @property
    def branches(self) -> list[str]:
        """The branches whose runs raise alerts."""
        return [name.strip() for name in self.base_branches.split(",")]

    @property
    def guarded(self) -> bool:
        """Whether a service asks for tokens."""
        return self.require_auth or self.token is not None

    def origin(self, asked: str) -> str:
        """Where people reach the service, given where one request did."""
        return (self.public_url or asked).rstrip("/")

    def folder(self, *parts: str) -> Path:
        """A folder of the home, created on first use."""
        home = self.home.resolve()
        try:
            if not home.exists():
                home.mkdir(parents=True, exist_ok=True)
                (home / ".gitignore").write_text("*\n")
            home.joinpath(*parts).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refused(f"cannot keep state in {home}: {error}. Set SPEEDGATE_HOME.") from None
        return home.joinpath(*parts)


def load_settings(**options: object) -> Settings:
    """The environment's settings, overridden by those `options` that are not None."""
    found = {name: os.environ.get(f"SPEEDGATE_{name.upper()}") for name in Settings.model_fields}
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings.model_validate({name: text for name, text in found.items() if text} | given)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        origin = f"--{name.replace('_', '-')}" if name in given else f"SPEEDGATE_{name.upper()}"
        quoted = "" if name == "webhook_url" else f", not {problem['input']!r}"
        raise Refused(f"{origin}: {problem['msg']}{quoted}") from None
