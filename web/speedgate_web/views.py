"""A page's state, which its address holds."""

from typing import Any

from pydantic import BaseModel, model_validator

from speedgate_web.links import link


class View(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _given(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A form sends its empty fields too, and a shared link may have gained a tracker's."""
        return {
            key: value for key, value in data.items() if key in cls.model_fields and value != ""
        }

    def url(self, path: str, /, **changes: object) -> str:
        return link(path, **self.model_dump(exclude_defaults=True) | changes)
