"""The console and the browser script. They need no key: the console asks for it."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

_FILES = StaticFiles(directory=Path(__file__).with_name("static"), check_dir=False)

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' https: http: data:; "  # the catalogue's own images
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def _file(request: Request, name: str) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response


async def console(request: Request) -> Response:
    return await _file(request, f"console/{request.path_params.get('name', 'index.html')}")


async def script(request: Request) -> Response:
    response = await _file(request, request.scope["path"].rpartition("/")[2])
    response.headers["Access-Control-Allow-Origin"] = "*"  # a module is loaded under CORS
    return response


routes = [
    Route("/", RedirectResponse("console"), methods=["GET"]),
    Route("/console", console),
    Route("/console/", RedirectResponse("../console"), methods=["GET"]),
    Route("/console/{name:path}", console),
    *(Route(f"/handsell{ending}", script) for ending in (".js", "-shelf.js", ".d.ts")),
]
