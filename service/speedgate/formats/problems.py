"""Word pydantic's findings as one sentence for each field."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from speedgate.model import Refused, suggestion


class Strict(BaseModel):
    """A document in which a misspelt key is an error that suggests the right one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Refused(sentence(problems(error.errors()))) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spelt = {
            key.replace("-", "_"): value for key, value in data.items()
        }  # As in pyproject.toml
        if len(spelt) < len(data):
            raise ValueError("a key is given twice, once with - and once with _")
        for key in spelt:
            if key not in cls.model_fields:
                raise UnknownKey(key, f"unknown key. {suggestion(str(key), cls.model_fields)}")
        return spelt


class UnknownKey(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def problems(errors: Iterable[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Each error's field, as a dotted path, and its message."""
    found = []
    for error in errors:
        cause = error.get("ctx", {}).get("error")
        path = [*error["loc"], cause.key] if isinstance(cause, UnknownKey) else error["loc"]
        message = str(cause) if isinstance(cause, ValueError) else error["msg"]
        found.append((".".join(map(str, path)), message))
    return found


def sentence(found: list[tuple[str, str]]) -> str:
    return "; ".join(f"{field}: {message}" if field else message for field, message in found[:5])
