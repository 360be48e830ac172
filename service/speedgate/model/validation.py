"""The base class and field types of request schemas, and readable messages for their errors."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    field_validator,
    model_validator,
)

from speedgate.model import Refused, suggestion
from speedgate.model.gate import parse_threshold, threshold_text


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
        }  # pyproject.toml spells keys with dashes.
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


def _parse_speedup(given: Any) -> Any:
    return given.strip().rstrip("xX×") if isinstance(given, str) else given


Threshold = Annotated[
    float,
    BeforeValidator(parse_threshold, json_schema_input_type=str | float),
    PlainSerializer(threshold_text, when_used="json"),
]

Speedup = Annotated[
    float, Field(gt=0), BeforeValidator(_parse_speedup, json_schema_input_type=str | float)
]

Name = Annotated[str, Field(min_length=1, max_length=250, pattern=r"^[^\x00-\x1f]*$")]


UnchangedSince = Annotated[
    AwareDatetime | None,
    Field(description="Answer 409, and change nothing, if somebody has decided on it since then"),
]


def blank_is_unset(*fields: str) -> Any:
    """A validator for optional fields, since a form sends its empty fields too."""
    return field_validator(*fields, mode="before")(lambda value: None if value == "" else value)
