"""The page at `/`, the API reference at `/docs`, and the files that they load."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

WEB = Path(__file__).parents[1] / "web"

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # or an upgrade would leave old modules importing new ones
}


def add_page(app: FastAPI) -> None:
    """Serve `/`, `/docs` and `/static/`, none of which needs the API key."""
    pages = StaticFiles(directory=WEB)
    assets = StaticFiles(directory=WEB / "static", packages=[("fastapi_offline", "static")])

    async def home(request: Request) -> Response:
        return await _send(pages, "index.html", request)

    async def reference(request: Request) -> Response:
        return await _send(pages, "docs.html", request)

    async def asset(request: Request) -> Response:
        return await _send(assets, request.path_params["name"], request)

    app.add_route("/", home, include_in_schema=False)
    app.add_route("/docs", reference, include_in_schema=False)
    # Not a mount, which loses its files when `root_path` is set and a proxy has stripped it.
    app.add_route("/static/{name:path}", asset, include_in_schema=False)


async def _send(files: StaticFiles, name: str, request: Request) -> Response:
    response = await files.get_response(name, request.scope)
    response.headers.update(HEADERS)
    return response
