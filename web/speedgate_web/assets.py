"""Scripts, styles and icons, at addresses that change when their files do."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

router = APIRouter()


def _plotly_script() -> Path:
    # Importing the package would cost time and memory, and we need only this file of it.
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("the dashboard needs plotly: pip install plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


FILES = {
    path.name: path for path in (*Path(__file__).with_name("static").iterdir(), _plotly_script())
}


def asset_url(name: str) -> str:
    return f"/static/{name}?v={FILES[name].stat().st_mtime_ns:x}"


@router.get("/static/{name}")
def asset(name: str) -> FileResponse:
    if name not in FILES:
        raise HTTPException(404)
    return FileResponse(FILES[name], headers={"Cache-Control": "max-age=31536000, immutable"})


@router.get("/favicon.ico")
def favicon() -> FileResponse:
    """Browsers ask for it when they show the API's JSON or Markdown."""
    return FileResponse(FILES["icon.svg"])
