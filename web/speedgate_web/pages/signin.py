"""Sign in with a token, which the browser then keeps in a cookie that scripts cannot read."""

import re
from datetime import timedelta

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from speedgate.access.model import PROJECT_NAME, Scope, cookie_name
from speedgate.access.tokens import visit
from speedgate_web.forms import FormIn
from speedgate_web.links import link, project_home
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()

LIFETIME = timedelta(days=30)
# A browser reads //host and /\host as another site.
OUR_PATH = re.compile(r"/(?![/\\])[!-~]*")


@router.get("/signin")
def sign_in_page(next: str = "", need: Scope = Scope.READ) -> Response:
    return render("signin.html", next=next, need=need, problem=None)


@router.post("/signin")
def sign_in(form: FormIn, request: Request, database: DatabaseIn) -> Response:
    settings, secret, back = request.app.state.settings, form.get("token", ""), form.get("next", "")
    token = visit(database, secret, settings.token).token
    if token is None or not PROJECT_NAME.fullmatch(token.project):
        problem = "That token is unknown or revoked."
        return render("signin.html", 401, next=back, need=Scope.READ, problem=problem)
    stays = token.project == database.project and OUR_PATH.fullmatch(back)
    response = RedirectResponse(back if stays else project_home(token.project), 303)
    response.set_cookie(
        cookie_name(token.project),
        secret.strip(),
        max_age=int(LIFETIME.total_seconds()),
        secure=(request.headers.get("origin") or str(request.url)).startswith("https:"),
        httponly=True,
    )
    return response


@router.post("/signout")
def sign_out(database: DatabaseIn) -> Response:
    response = RedirectResponse(link("/signin"), 303)
    if PROJECT_NAME.fullmatch(database.project):
        response.delete_cookie(cookie_name(database.project))
    return response
