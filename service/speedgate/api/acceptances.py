"""Accepted regressions."""

from typing import Annotated

from fastapi import APIRouter, Query

from speedgate.api.context import DatabaseIn
from speedgate.formats.acceptances import Decision, Listing, Selection
from speedgate.model import Acceptance
from speedgate.usecases import acceptances

router = APIRouter(tags=["gate"])


@router.post("/runs/{id}/acceptances")
def accept_regressions(id: int, decision: Decision, database: DatabaseIn) -> list[Acceptance]:
    """Let the run's regressed rows pass, at their size, in this run and on its branch.

    The policy is that of the run's latest stored report. A new report is stored.
    """
    return acceptances.accept(database, id, decision)


@router.delete("/runs/{id}/acceptances")
def withdraw_acceptances(
    id: int, selection: Annotated[Selection, Query()], database: DatabaseIn
) -> list[Acceptance]:
    """Let those rows block again. A new report is stored."""
    return acceptances.withdraw(database, id, selection.filter)


@router.get("/acceptances")
def list_acceptances(
    listing: Annotated[Listing, Query()], database: DatabaseIn
) -> list[Acceptance]:
    """Newest first."""
    return acceptances.list_acceptances(database, **listing.model_dump())
