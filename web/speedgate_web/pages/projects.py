"""The projects that the reader may open."""

from fastapi import Request, Response

from speedgate.access.model import Project, cookie_name
from speedgate.access.projects import list_projects
from speedgate.access.tokens import SHARED_ID, visit
from speedgate_web.links import project_home
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()


@router.get("/projects")
def projects_page(request: Request, database: DatabaseIn, unknown: str = "") -> Response:
    settings, here = request.app.state.settings, request.state.visit.token

    def may_open(project: Project) -> bool:
        if project.public or not settings.guarded or (here and here.id == SHARED_ID):
            return True
        secret = request.cookies.get(cookie_name(project.name))
        token = (
            visit(database.within(project.name), secret, settings.token).token if secret else here
        )
        return bool(token and token.project == project.name)

    found = {
        each.name: project_home(each.name) for each in list_projects(database) if may_open(each)
    }
    return render("projects.html", 404 if unknown else 200, projects=found, unknown=unknown)
