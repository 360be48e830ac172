"""Mark the functions that the command line can run either here or on a service.

    @operation("POST", "/runs/{id}/cancel")
    def cancel_run(database: Database, run_id: int) -> Run: ...

The function can still be called directly. `api.routing.expose` serves it at that method and path,
and `cli.remote` sends its arguments there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, Generic, Literal, ParamSpec, TypeVar

from speedgate.db import Database

P = ParamSpec("P")
R = TypeVar("R")
Method = Literal["GET", "POST", "DELETE"]


@dataclass(frozen=True)
class Operation(Generic[P, R]):
    function: Callable[Concatenate[Database, P], R]
    method: Method
    path: str
    """Under /api/v1. The first argument after the database fills in `{id}`."""
    repeatable: bool
    """Sending it twice does no harm, so it may be retried."""

    def __call__(self, database: Database, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(database, *args, **kwargs)


def operation(
    method: Method, path: str, *, repeatable: bool = False
) -> Callable[[Callable[Concatenate[Database, P], R]], Operation[P, R]]:
    return lambda function: Operation(function, method, path, repeatable or method == "GET")
