"""What FastAPI cannot see in a route's signature: credentials, refusals and examples."""

from collections.abc import Iterable
from typing import Any

from handsell.api.credentials import NAMES
from handsell.api.problems import MEDIA_TYPE
from handsell.api.routing import SECRET, Route
from handsell.replies import Problem

DESCRIPTION = """\
Recommendations from your own catalogue and events.

Press **Authorize** and give the API key. The examples work on `handsell demo`, whose key is `demo`.

In a path, percent-encode an id: `a/b` is `a%2Fb`. A field that is unknown, or that a shelf cannot
honour, is refused. Every refusal is an RFC 9457 problem document.
"""

_SCHEMAS = "#/components/schemas/"
_SCHEMES = {
    "ApiKey": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
    "Bearer": {"type": "http", "scheme": "bearer", "description": "A key or a token."},
}
_REFUSALS = {
    401: "The credential is missing, wrong or expired.",
    403: "The credential may not do this.",
    404: "There is no such thing.",
    409: "The request is at odds with the present state.",
    413: "The body is over 4 MiB.",
    422: "The request cannot be taken as it is; `errors` names the fields.",
    429: "A browser has used up its allowance. Wait for `Retry-After` seconds.",
    503: "The database cannot be reached or written now. Try again.",
}


def complete(schema: dict[str, Any], routes: Iterable[Route]) -> None:
    components = schema["components"]
    components["securitySchemes"] = _SCHEMES
    problem = Problem.model_json_schema(ref_template=_SCHEMAS + "{model}")
    components["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    for unused in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][unused]
    for route in routes:
        if route.access:
            operation = schema["paths"][route.path][route.method.lower()]
            _add_access(operation, route)
            _add_example(operation, route)


def _add_access(operation: dict[str, Any], route: Route) -> None:
    operation["security"] = [{scheme: []} for scheme in _SCHEMES]
    if route.access != SECRET:
        operation["description"] += (
            f"\n\nOpen to: {', '.join(map(NAMES.__getitem__, route.access))}."
        )
    statuses = {401, 403, 422, 429, 503, *route.refusals}
    if route.param_convertors:
        statuses.add(404)  # an id such as ".." or "" changes the path
    if route.takes_body:
        statuses.add(413)
    content = {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}
    operation["responses"].pop("422", None)
    for status in sorted(statuses):
        operation["responses"][str(status)] = {"description": _REFUSALS[status], "content": content}


def _add_example(operation: dict[str, Any], route: Route) -> None:
    example = dict(route.example)
    parameters = operation["parameters"] = [
        parameter
        for parameter in operation.get("parameters", [])
        if parameter["in"] == "path" or parameter["name"] not in route.fixed
    ]
    for parameter in parameters:
        parameter["schema"] = _as_text(parameter["schema"])
        if parameter["name"] in example:
            parameter["example"] = example.pop(parameter["name"])
    if body := operation.get("requestBody"):
        body["content"]["application/json"]["example"] = example


def _as_text(schema: dict[str, Any]) -> dict[str, Any]:
    """An address has no null, and its ids are text, so one branch of a union says it all."""
    if branches := schema.get("anyOf"):
        chosen = next((each for each in branches if each.get("type") == "array"), branches[0])
        return _as_text(chosen)
    if "items" in schema:
        return schema | {"items": _as_text(schema["items"])}
    return schema
