"""Answers that several endpoints give."""

from fastapi import Request, Response

from speedgate.report.markdown import markdown
from speedgate.report.spreadsheet import spreadsheet
from speedgate.report.tables import Document, Table


def as_markdown(document: Document) -> Response:
    return Response(markdown(document), media_type="text/markdown")


def as_csv(table: Table, name: str) -> Response:
    """`name` goes into a header, so it holds no user's text."""
    download = {"Content-Disposition": f'attachment; filename="speedgate-{name}.csv"'}
    return Response(spreadsheet(table), media_type="text/csv", headers=download)


def link_next(response: Response, request: Request, **changes: object) -> None:
    """The next page is this request with some parameters changed."""
    response.headers["Link"] = f'<{request.url.include_query_params(**changes)}>; rel="next"'
