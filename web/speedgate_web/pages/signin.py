"""Sign in with a token, which the browser then keeps in a cookie that scripts cannot read."""

import re
from datetime import timedelta
from functools import partial

from fastapi import Request, Response

from speedgate.access.model import PROJECT_NAME, Scope, cookie_name
from speedgate.access.tokens import visit
from speedgate.model import DEFAULT_PROJECT
from speedgate_web.forms import FormIn, lead_to
from speedgate_web.links import link, project_home
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()

LIFETIME = timedelta(days=30)
# A browser reads //host and /\host as another site.
OUR_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/signin")
def sign_in_page(next: str = "", need: Scope = Scope.READ) -> Response:
    return render("signin.html", next=next, need=need, problem=None, elsewhere=None)


@router.post("/signin")
def sign_in(form: FormIn, request: Request, database: DatabaseIn) -> Response:
    settings, secret, back = request.app.state.settings, form.get("token", ""), form.get("next", "")
    need = next((each for each in Scope if each == form.get("need")), Scope.READ)
    again = partial(render, "signin.html", next=back, need=need, elsewhere=None)
    token = visit(database, secret, settings.token).token
    if token is None or not PROJECT_NAME.fullmatch(token.project):
        return again(401, problem="That token is unknown or revoked.")
    wanted = OUR_PATH.fullmatch(back) and back != "/"
    if token.project != database.project and (wanted or database.project != DEFAULT_PROJECT):
        problem = f"That token is for the project {token.project}, not for {database.project}."
        response = again(403, problem=problem, elsewhere=project_home(token.project))
    elif not token.scope.allows(need):
        return again(403, problem=f"That token's scope is {token.scope}, which is not enough.")
    else:
        response = lead_to(back if wanted else project_home(token.project))
    response.set_cookie(
        cookie_name(token.project),
        secret.strip(),
        max_age=int(LIFETIME.total_seconds()),
        secure=(request.headers.get("origin") or str(request.url)).startswith("https:"),
        httponly=True,
    )
    return response


@router.post("/signout")
def sign_out(request: Request) -> Response:
    """Sign out of every project."""
    response = lead_to(link("/signin"))
    for name in request.cookies:
        if PROJECT_NAME.fullmatch(project := name.partition("-")[2]) and name == cookie_name(
            project
        ):
            response.delete_cookie(name)
    return response
