"""A page's state, which its address holds."""

from typing import Any

from pydantic import BaseModel, model_validator

from speedgate_web.links import link


class PageQuery(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _given(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Drop a form's empty fields, and any tracking parameters that a shared link has gained."""
        return {
            key: value for key, value in data.items() if key in cls.model_fields and value != ""
        }

    def url(self, path: str, /, **changes: object) -> str:
        return link(path, **self.model_dump(exclude_defaults=True) | changes)
